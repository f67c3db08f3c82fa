// A run as the sidecar sees it. The work is done by its `RunMaster`.
import { setMaxListeners } from 'node:events';
import { pause } from '../../base/clock.ts';
import type {
  ContainerCall,
  DriverCommand,
  DriverRun,
  Outlook,
  RunListener,
} from '../../protocol/driver.ts';
import type { RmEvent, RunRef } from '../../protocol/rm.ts';
import { sentence } from '../kit/sentence.ts';
import type { Cluster } from './cluster.ts';
import { RunMaster } from './run-master.ts';

/** Holds the sidecar's calls back until the checkpoint has been read, and a master can take them. */
export class YarnRun implements DriverRun {
  readonly #closing = new AbortController();
  readonly #early: ((master: RunMaster) => void)[] = [];
  #master?: RunMaster;
  /** The functions no longer know the run, and its master only keeps its containers alive. */
  detached = false;
  /** Running containers have the route's name in their script, so it must not change. */
  readonly routes = new Map([['credentials', (call: ContainerCall) => this.#newTokens(call)]]);

  constructor(
    private readonly cluster: Cluster,
    ref: RunRef,
    listener: RunListener,
    private readonly closed: () => void,
  ) {
    const { signal } = this.#closing;
    // Each container waits on it.
    setMaxListeners(0, signal);
    const untilClosed: RunListener = {
      ...listener,
      report: (event) => void (signal.aborted || listener.report(event)),
      commit: (entries) =>
        signal.aborted ? Promise.reject(signal.reason) : listener.commit(entries),
    };
    listener
      .resume()
      .then((resumption) => {
        if (signal.aborted) return;
        const master = (this.#master = new RunMaster(
          cluster,
          ref,
          untilClosed,
          resumption,
          signal,
        ));
        for (const call of this.#early.splice(0)) call(master);
        return master.serve();
      })
      .catch((error: unknown) => {
        const reason = `The sidecar cannot serve this run: ${sentence(error)}`;
        listener.warn(reason);
        untilClosed.report({ type: 'waiting', reason });
      })
      .finally(() => this.close());
  }

  execute(command: DriverCommand): void {
    this.#tell((master) => master.execute(command));
  }

  observe(outlook: Outlook): void {
    this.#tell((master) => master.observe(outlook));
  }

  retainRequests(open: ReadonlySet<string>): void {
    this.#tell((master) => master.retainRequests(open));
  }

  reportInventory(asOf: string): void {
    this.#tell((master) => master.reportInventory(asOf));
  }

  stored(events: readonly RmEvent[]): void {
    this.#master?.stored(events);
  }

  isLive(container: string): boolean {
    return this.#master?.isLive(container) ?? true;
  }

  async #newTokens(call: ContainerCall): Promise<string | undefined> {
    if (this.#master?.tokens) return this.#master.tokens.newer(call);
    // An earlier sidecar had a token file, and its containers would otherwise ask each second.
    if (this.#master) await pause(this.cluster.clock, call.waitMs, call.signal);
    return undefined;
  }

  httpAddressOf(container: string): string | undefined {
    return this.#master?.tables.containers.get(container)?.record.httpAddress;
  }

  detach(): void {
    this.detached = true;
    if (this.#master) this.#master.detach();
    else this.close();
  }

  close(): void {
    if (this.#closing.signal.aborted) return;
    this.#closing.abort();
    this.#master?.tables.containers.close();
    this.closed();
  }

  #tell(call: (master: RunMaster) => void): void {
    if (this.#closing.signal.aborted) return;
    if (this.#master) call(this.#master);
    else this.#early.push(call);
  }
}
