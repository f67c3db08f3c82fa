// Signed calls to the functions. Each is one attempt with a deadline: callers decide about retries.
import { z } from 'zod';
import type { Clock } from '../base/clock.ts';
import { Problem } from '../protocol/problem.ts';
import {
  type BeatCall,
  BeatReply,
  type DestroyedCall,
  DestroyedReply,
  type EndpointsCall,
  EndpointsReply,
  EpochReply,
  type EventsCall,
  EventsReply,
  type PollCall,
  PollReply,
  type ResumeCall,
  ResumeReply,
  type RunRef,
} from '../protocol/rm.ts';
import { type Fetch, parseUrls, Servers } from '../protocol/servers.ts';
import type { AnswerOf, CallKind } from '../protocol/sidecar-calls.ts';
import { CLUSTER_HEADER, Signer, splitSecrets } from '../protocol/signing.ts';

/**
 * The time that a call has, beyond any wait that it asks for. It allows a cold start on a large
 * app.
 */
const DEADLINE_MS = 20_000;

/** Commands are checked one by one, so that one of an unknown type does not spoil the page. */
const Page = EventsReply.extend({ commands: z.array(z.unknown()) });
/** The reply to an events call, with one page of commands. */
export type Page = z.infer<typeof Page>;

/** The client of the functions' `/v1/rm` routes, with one method for each. */
export class Webhooks {
  readonly #signer: Signer;
  readonly #servers: Servers;
  /** What identifies this sidecar to the functions, beside its epoch. */
  readonly #self: { caller: string; driver?: string };

  /** Only the first of `secrets` signs, so a wrong one is refused before it seals anything. */
  constructor(
    url: string,
    secrets: string,
    private readonly fetch: Fetch,
    private readonly clock: Clock,
    private readonly cluster?: string,
    /** The driver in words, as an epoch is asked for with it. */
    driver?: string,
  ) {
    this.#signer = new Signer(splitSecrets(secrets)[0]!);
    this.#self = { driver, caller: clock.random().toString(36).slice(2) };
    const urls = parseUrls(url);
    if (!urls) {
      throw new Error('HERDWICK_URL must be an http:// or https:// URL with no user or password.');
    }
    this.#servers = new Servers(urls, fetch, clock);
  }

  async epoch(cluster: string, signal: AbortSignal): Promise<number> {
    return (await this.#post('epoch', { cluster, ...this.#self }, EpochReply, signal)).epoch;
  }

  destroyed(call: DestroyedCall, signal: AbortSignal): Promise<DestroyedReply> {
    return this.#post('destroyed', call, DestroyedReply, signal);
  }

  beat(call: BeatCall, signal: AbortSignal): Promise<BeatReply> {
    return this.#post('beat', { ...call, ...this.#self }, BeatReply, signal);
  }

  poll(call: PollCall, signal: AbortSignal): Promise<PollReply> {
    const { caller } = this.#self;
    return this.#post('poll', { ...call, caller }, PollReply, signal, call.waitMs);
  }

  events(call: EventsCall, signal: AbortSignal): Promise<Page> {
    return this.#post('events', call, Page, signal);
  }

  resume(call: ResumeCall, signal: AbortSignal): Promise<ResumeReply> {
    return this.#post('resume', call, ResumeReply, signal);
  }

  endpoints(call: EndpointsCall, signal: AbortSignal): Promise<EndpointsReply> {
    return this.#post('endpoints', call, EndpointsReply, signal);
  }

  /** Changes nothing. Rejects as an events call for that run and epoch would. */
  async probe(call: RunRef & { epoch?: number }, signal: AbortSignal): Promise<void> {
    await this.endpoints({ ...call, containers: [] }, signal);
  }

  /** Posts the answer to a request that a poll brought. */
  answer<K extends CallKind>(kind: K, answer: AnswerOf<K>, signal: AbortSignal): Promise<unknown> {
    return this.#post(kind, answer, z.unknown(), signal);
  }

  async #post<T>(
    route: string,
    call: object,
    schema: z.ZodType<T>,
    signal: AbortSignal,
    waitMs = 0,
  ): Promise<T> {
    signal.throwIfAborted();
    const attempt = new AbortController();
    const abort = (): void => attempt.abort(signal.reason);
    signal.addEventListener('abort', abort);
    const limitMs = waitMs + DEADLINE_MS;
    const cancel = this.clock.after(limitMs, () =>
      attempt.abort(new Error(`no answer in ${limitMs / 1000} s`)),
    );
    try {
      // A `fetch` that calls the functions in this process may not heed the signal.
      const body = await new Promise<unknown>((resolve, reject) => {
        attempt.signal.addEventListener('abort', () => reject(attempt.signal.reason));
        const send = (url: string): Promise<unknown> =>
          this.#exchange(`${url}/v1/rm/${route}`, JSON.stringify(call), attempt.signal);
        this.#servers.call(attempt, signal, send).then(resolve, reject);
      });
      const reply = schema.safeParse(body);
      if (!reply.success) throw new Error(`the reply to /v1/rm/${route} is not Herdwick's`);
      return reply.data;
    } finally {
      cancel();
      signal.removeEventListener('abort', abort);
    }
  }

  async #exchange(url: string, body: string, signal: AbortSignal): Promise<unknown> {
    const now = this.clock.now();
    const id = `msg_${now.toString(36)}${this.clock.random().toString(36).slice(2)}`;
    const signature = await this.#signer.sign(id, body, now);
    const headers = new Headers({ 'content-type': 'application/json', ...signature });
    if (this.cluster) headers.set(CLUSTER_HEADER, this.cluster);
    signal.throwIfAborted();
    const request = new Request(url, { method: 'POST', headers, body, signal });
    const response = await this.fetch(request);
    const reply: unknown = await response.json().catch(() => undefined);
    // A request follows its signal only while something refers to it, so it is used once more.
    request.signal.throwIfAborted();
    if (response.ok) return reply;
    if (response.status === 413) throw new Problem('too-large', 'The body is too large.');
    // Only the functions' own problems count: a proxy's 404 does not mean that a run is over.
    throw Problem.from(reply) ?? new Error(`HTTP ${response.status}`);
  }
}
