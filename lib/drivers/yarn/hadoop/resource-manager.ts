// The calls on the RM's port for clients, which submit, look up and kill applications.
import type { Channel } from './channel.ts';
import { RemoteError } from './errors.ts';
import { formatAppId, parseAppId, type WireAppId } from './ids.ts';
import type { AppReport, AppState, AttemptReport, ContainerReport, Launch } from './records.ts';
import type { NodeReport, NodeState, Resource, Signal } from './records.ts';
import * as wire from './wire.ts';

/** An application to submit, under an id from `getNewApplication`. */
export interface Submission {
  id: string;
  name: string;
  queue?: string;
  type: string;
  tags: string[];
  /** The master that YARN is to run. Without one, the master is unmanaged. */
  master?: Launch;
}

const UNFINISHED: AppState[] = ['new', 'new-saving', 'submitted', 'accepted', 'running'];

/**
 * The settings of an application whose master YARN runs. The RM gives up at `maxAttempts` failures
 * within `failuresCountMs`, so here never. With a limit of one attempt it would keep no containers.
 * The scheduler rounds the size up to its least.
 */
const MANAGED = { maxAttempts: 2, failuresCountMs: 1, resource: { memoryMb: 32, vcores: 1 } };

/** A client of that port. Each method has the name of Hadoop's own call. */
export class ResourceManager {
  constructor(private readonly channel: Pick<Channel, 'call'>) {}

  getNewApplication(): Promise<{ id: string; maximum: Resource }> {
    return this.channel.call(
      'getNewApplication',
      {},
      (reply: { id: WireAppId; maximum: wire.WireResource }) => ({
        id: formatAppId(reply.id),
        maximum: wire.readResource(reply.maximum),
      }),
    );
  }

  /** Submits an application whose containers outlive its master. A repeat does nothing. */
  async submitApplication({ id, master, ...named }: Submission): Promise<void> {
    if (named.queue !== undefined) checkQueueName(named.queue);
    const submission = {
      ...named,
      id: parseAppId(id),
      keepContainers: true,
      // Other applications have the same tokens.
      cancelTokens: false,
      // The RM fails without a priority or a master, even where they mean nothing.
      priority: { value: 0 },
      ...(master
        ? { ...MANAGED, master: wire.writeLaunch(master) }
        : { unmanaged: true, master: {} }),
    };
    await this.channel.call('submitApplication', { submission }, () => {});
  }

  async getApplicationReport(id: string): Promise<AppReport> {
    return this.channel.call(
      'getApplicationReport',
      { id: parseAppId(id) },
      (reply: { report: wire.WireAppReport }) => wire.readAppReport(reply.report),
    );
  }

  /** Lists the unfinished applications of that type, of all users. */
  getApplications(type: string, tag?: string): Promise<AppReport[]> {
    return this.channel.call(
      'getApplications',
      { types: [type], tags: tag ? [tag] : [], states: UNFINISHED.map(wire.writeAppState) },
      (reply: { reports: wire.WireAppReport[] }) => reply.reports.map(wire.readAppReport),
    );
  }

  async getApplicationAttemptReport(id: string, attempt: number): Promise<AttemptReport> {
    return this.channel.call(
      'getApplicationAttemptReport',
      { id: { app: parseAppId(id), attempt } },
      (reply: { report: wire.WireAttemptReport }) => wire.readAttemptReport(reply.report),
    );
  }

  /** Makes YARN begin the next attempt. It leaves this attempt's master running. */
  async failApplicationAttempt(id: string, attempt: number): Promise<void> {
    const request = { id: { app: parseAppId(id), attempt } };
    await this.channel.call('failApplicationAttempt', request, () => {});
  }

  /**
   * Lists an attempt's live containers, with those that it has taken over from earlier attempts.
   */
  async getContainers(id: string, attempt: number): Promise<ContainerReport[]> {
    return this.channel.call(
      'getContainers',
      { id: { app: parseAppId(id), attempt } },
      (reply: { reports: wire.WireContainerReport[] }) => wire.readLiveContainers(reply.reports),
    );
  }

  /** Kills an application. It returns before the report shows the end. */
  async forceKillApplication(id: string, diagnostics: string): Promise<void> {
    await this.channel.call('forceKillApplication', { id: parseAppId(id), diagnostics }, () => {});
  }

  /** Lists the nodes in those states, or with no states all nodes. */
  getClusterNodes(states: NodeState[] = []): Promise<NodeReport[]> {
    return this.channel.call(
      'getClusterNodes',
      { states: states.map(wire.writeNodeState) },
      (reply: { nodes: wire.WireNodeReport[] }) => reply.nodes.map(wire.readNodeReport),
    );
  }

  /** Signals a container. The signal travels with its node's next heartbeat. */
  async signalToContainer(id: string, signal: Signal): Promise<void> {
    await this.channel.call('signalToContainer', wire.writeSignal(id, signal), () => {});
  }
}

/**
 * An RM with the Fair Scheduler stores an application before it makes its queue. If that fails the
 * RM exits, and exits again at each start until its state store is repaired. No client can tell
 * which scheduler it talks to, so such a name is never sent.
 */
function checkQueueName(queue: string): void {
  const fault = findFault(queue);
  if (!fault) return;
  // It is thrown as a server's refusal, since callers must not try again.
  throw new RemoteError(
    'InvalidQueueNameException',
    `The queue name ${JSON.stringify(queue)} ${fault}. Herdwick did not send it, because such a ` +
      'name can crash a ResourceManager.',
  );
}

function findFault(queue: string): string | undefined {
  const parts = queue.split('.');
  if (parts.includes('')) return 'has an empty part';
  // Java's idea of white space takes in some control characters.
  if (parts.some((part) => /^[\s\p{Cc}]|[\s\p{Cc}]$/u.test(part))) {
    return 'has a part that starts or ends with white space';
  }
  // The RM names a queue's metrics "q0=root,q1=a,q2=b", so "a,q2=b" clashes with "a.b".
  return /,\w+=/.test(queue) ? 'holds a comma followed by "name="' : undefined;
}
