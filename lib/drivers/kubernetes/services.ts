// The headless Services that put pods' stable names in the cluster's DNS, and every call about one.
// An app's Service has the same name in each run, and selects the pods of one run at a time.
import type { RunRef } from '../../protocol/rm.ts';
import { sentence } from '../kit/sentence.ts';
import { type Client, ignoring, withQuery } from './api/client.ts';
import type { Metadata } from './api/objects.ts';
import { LABEL, labelValue, runLabel, serviceName } from './names.ts';
import type { PodView } from './pod-view.ts';
import type { Site } from './site.ts';

/** The annotations that say which run a Service is for. Labels could not hold every name. */
const [APP, RUN] = [LABEL.app, LABEL.run];

interface Service {
  metadata: Metadata;
}

/** The run cannot have its Service, and asking again at once would not help. */
export class Denied extends Error {}

/** The Services of all of one driver's runs. */
export class Services {
  readonly #path: string;
  #warnedOfRefusal = false;

  constructor(
    private readonly client: Client,
    private readonly site: Site,
    private readonly podsOf: (run: RunRef) => PodView[],
  ) {
    this.#path = `/api/v1/namespaces/${site.namespace}/services`;
  }

  /** Makes sure that the app's Service exists and selects this run's pods. */
  async claim(ref: RunRef, signal: AbortSignal): Promise<void> {
    const found = await this.#find(ref, signal);
    if (found) {
      const { name } = found.metadata;
      const served = runOf(found);
      if (served?.app !== ref.app) throw new Denied(`the Service ${name} is not Herdwick's.`);
      if (served.run === ref.run) return;
      if (this.podsOf(served).some(({ listed, removal }) => listed && !removal)) {
        throw new Denied(`pods of another run, ${served.run}, still use the Service ${name}.`);
      }
      await this.#delete(found, signal);
    }
    await this.client.call('POST', this.#path, this.#manifestOf(ref), signal);
  }

  /** Deletes the app's Service, unless another run has claimed it since. */
  async release(ref: RunRef, signal: AbortSignal): Promise<void> {
    const found = await this.#find(ref, signal);
    if (found && runOf(found)?.run === ref.run) await this.#delete(found, signal);
  }

  /** Removes these owners' Services of runs that have ended and have no pod left. */
  async tidy(owners: string[], ended: (runs: RunRef[]) => Promise<RunRef[]>): Promise<void> {
    const cluster = `${LABEL.cluster}=${this.site.labels[LABEL.cluster]}`;
    const labelSelector = `${cluster},${LABEL.owner} in (${owners.join()})`;
    const url = withQuery(this.#path, { labelSelector });
    const { items } = await this.client.call<{ items: Service[] }>('GET', url);
    for (const ref of await ended(items.flatMap((service) => runOf(service) ?? []))) {
      if (this.podsOf(ref).length === 0) await this.release(ref, this.client.closed);
    }
  }

  /**
   * Returns the warning for the API server's first refusal. It holds for every run, so later ones
   * get none.
   */
  warningOf(refusal: unknown): string | undefined {
    if (this.#warnedOfRefusal) return undefined;
    this.#warnedOfRefusal = true;
    return `References give pods' IP addresses, which change with each pod. For names that last, the sidecar needs the right to create, get, list and delete services in ${this.site.namespace}, as in infra/kubernetes/rbac.yaml. Kubernetes said: ${sentence(refusal)}`;
  }

  #manifestOf(ref: RunRef): object {
    const { app, run } = ref;
    return {
      metadata: {
        name: serviceName(this.site.labels, app),
        labels: { ...this.site.labels, [LABEL.app]: labelValue(app) },
        annotations: { [APP]: app, [RUN]: run },
      },
      spec: {
        clusterIP: 'None',
        selector: { [LABEL.listed]: runLabel(ref) },
        // Peers must find each other before any of them can become ready.
        publishNotReadyAddresses: true,
      },
    };
  }

  async #find({ app }: RunRef, signal: AbortSignal): Promise<Service | undefined> {
    const url = `${this.#path}/${serviceName(this.site.labels, app)}`;
    return this.client.call<Service>('GET', url, undefined, signal).catch(ignoring(404));
  }

  async #delete({ metadata: { name, uid } }: Service, signal: AbortSignal): Promise<void> {
    const options = { preconditions: { uid } };
    await this.client
      .call('DELETE', `${this.#path}/${name}`, options, signal)
      .catch(ignoring(404, 409));
  }
}

function runOf({ metadata: { annotations = {} } }: Service): RunRef | undefined {
  const { [APP]: app, [RUN]: run } = annotations;
  return app && run ? { app, run } : undefined;
}
