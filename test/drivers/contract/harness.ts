// Plays the sidecar for one run of any driver.
import { expect } from 'vitest';
import type { Driver, DriverRun } from '../../../lib/protocol/driver.ts';
import type { LogChunk, LogRead, Stream } from '../../../lib/protocol/logs.ts';
import { type CommandOf, type EventOf, RmEvent, type RunRef } from '../../../lib/protocol/rm.ts';
import { portVariable } from '../../../lib/spec/spec.ts';

type Request = Partial<CommandOf<'request'>>;
type Launch = Partial<CommandOf<'launch'>>;

const LONG_MS = 600_000;

let requests = 0;

/** By container, as the functions would remember it. */
const grants = new Map<string, EventOf<'allocated'>>();

export class Harness {
  /** A failing probe is here only if it changes the verdict. `reason` has the others. */
  readonly events: RmEvent[] = [];
  /** By container, in order. */
  readonly reasons = new Map<string, string[]>();
  /** By container, where this harness knows. One that it launches starts unready. */
  readonly #ready = new Map<string, boolean>();
  readonly warnings: string[] = [];
  /** Values by name. */
  readonly secrets = new Map<string, string>();
  readonly run: DriverRun;
  /** While false, nothing more is stored. */
  storing = true;
  commits = 0;
  refused = 0;
  /** Runs once, while the next commit is under way. */
  duringCommit?: () => Promise<unknown>;

  constructor(
    readonly driver: Driver,
    readonly ref: RunRef = { app: 'shop', run: 'run-1' },
    /** Stands for the store, and so may come from an earlier harness. */
    readonly checkpoint = new Map<string, string>(),
    queue?: string,
  ) {
    this.run = driver.attach(ref, {
      report: (event) => {
        if (event.type === 'allocated') grants.set(event.container, event);
        const parsed = RmEvent.parse(event);
        if (parsed.type === 'ready' && this.#onlyExplains(parsed)) return;
        this.events.push(parsed);
      },
      warn: (message) => this.warnings.push(message),
      secret: (name) => {
        if (!this.secrets.has(name)) throw new Error(`The secret ${name} is missing.`);
        return this.secrets.get(name)!;
      },
      resume: async () => ({ queue, checkpoint: new Map(checkpoint) }),
      commit: async (entries) => {
        if (!this.storing) return new Promise(() => this.refused++);
        const during = this.duringCommit;
        this.duringCommit = undefined;
        await during?.();
        this.commits++;
        for (const [key, value] of entries) {
          if (value === undefined) checkpoint.delete(key);
          else checkpoint.set(key, value);
        }
      },
    });
  }

  /** The events of a type, about one container or request if `id` is given. */
  all<T extends RmEvent['type']>(type: T, id?: string): EventOf<T>[] {
    return this.events.filter((event): event is EventOf<T> => {
      const { container, request } = event as { container?: string; request?: string };
      return event.type === type && (!id || id === container || id === request);
    });
  }

  #onlyExplains({ container, ready, reason }: EventOf<'ready'>): boolean {
    const before = this.#ready.get(container);
    this.#ready.set(container, ready);
    if (reason === undefined) return false;
    this.reasons.set(container, [...(this.reasons.get(container) ?? []), reason]);
    return before === ready;
  }

  /** Why the container's probe last failed. */
  reason(container: string): string | undefined {
    return this.reasons.get(container)?.at(-1);
  }

  async first<T extends RmEvent['type']>(type: T, id?: string): Promise<EventOf<T>> {
    return this.#await(type, () => this.all(type, id)[0]);
  }

  /** Waits for an event. If none comes, the failure gives what the driver said instead. */
  async #await<T>(type: string, find: () => T | undefined): Promise<T> {
    try {
      await expect.poll(find).toBeDefined();
    } catch (cause) {
      const said = JSON.stringify({ events: this.events.slice(-10), warnings: this.warnings });
      throw new Error(`No ${type} event came. The driver said: ${said}`, { cause });
    }
    return find()!;
  }

  request(fields: Request = {}): string {
    const request = fields.request ?? `request-${++requests}`;
    const size = { priority: 1, memoryMb: 64, vcores: 1 };
    const open = { role: 'web', instance: 'web-0', hosts: [], relax: true, ports: [] };
    this.run.execute({ type: 'request', request, ...size, ...open, ...fields });
    return request;
  }

  /** A request whose outline is that of this launch. */
  grantFor(command: string | string[], launch: Launch = {}, fields: Request = {}) {
    const { files, data, ready, stopSignal, graceMs = LONG_MS } = launch;
    const words = Array.isArray(command) ? command.length : undefined;
    return this.grant({
      outline: { words, files: files && true, data, ready, graceMs, stopSignal },
      ...fields,
    });
  }

  /** Waits for its address too. */
  async grant(fields: Request = {}): Promise<EventOf<'allocated'>> {
    const request = this.request(fields);
    const whole = () => this.all('allocated', request).find((each) => !each.addressPending);
    return this.#await('allocated', whole);
  }

  launch(container: string, command: string | string[], fields: Launch = {}): void {
    const { host, address = host, ports = {} } = grants.get(container) ?? {};
    const env = address ? { HERDWICK_ADDRESS: address, ...fields.env } : { ...fields.env };
    for (const [name, port] of Object.entries(ports)) env[portVariable(name)] = String(port);
    if (!this.#ready.has(container)) this.#ready.set(container, false);
    const plain = { instance: 'web-0', ports: Object.keys(ports), graceMs: LONG_MS };
    this.run.execute({ type: 'launch', container, command, ...plain, ...fields, env });
  }

  async start(command: string | string[], launch?: Launch, request?: Request): Promise<string> {
    const { container } = await this.grantFor(command, launch, request);
    this.launch(container, command, launch);
    return container;
  }

  release(container: string, graceMs: number): void {
    this.run.execute({ type: 'release', container, graceMs });
  }

  async inventory(): Promise<EventOf<'inventory'>['containers']> {
    const before = this.all('inventory').length;
    this.run.reportInventory('cursor');
    await expect.poll(() => this.all('inventory').length).toBe(before + 1);
    return this.all('inventory')[before]!.containers;
  }

  logs(reads: LogRead[], tailBytes = 65_536, waitMs = 0): Promise<LogChunk[]> {
    const placed = reads.map((read) => ({ ...read, host: grants.get(read.container)?.host }));
    const request = { id: 'read', ...this.ref, reads: placed, tailBytes, waitMs };
    return this.driver.readLogs(request, new AbortController().signal);
  }

  async output(container: string, stream: Stream = 'stdout'): Promise<string> {
    return (await this.logs([{ container, stream }]))[0]?.text ?? '';
  }

  /** Waits for the first whole line of stdout. */
  async line(container: string): Promise<string> {
    await expect.poll(() => this.output(container)).toContain('\n');
    return (await this.output(container)).split('\n')[0]!;
  }
}
