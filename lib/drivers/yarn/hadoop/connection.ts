// Hadoop's RPC on one socket: the greeting, the login if there is one, and then calls, which are
// matched to their replies by id.
import { randomBytes } from 'node:crypto';
import { connect, type Socket } from 'node:net';
import type { Clock } from '../../../base/clock.ts';
import { Mismatch, type Answer, type Protection } from './digest-md5.ts';
import { Answered, LoginRefused, RemoteError, Unreachable } from './errors.ts';
import { encodeFrame, FrameSplitter, type Frame, type Part } from './frames.ts';
import { SASL, type Exchange, type SaslMessage, type SaslStep } from './handshake.ts';
import type { Token } from './records.ts';

const IPC_VERSION = 9;
const AUTH = { none: 0, sasl: 0xdf };
const CALL_ID = { sasl: -33, context: -3 };
const STATUS = { success: 0, error: 1 };
const PROTOBUF_KIND = 2;
const NOT_NOW = ['StandbyException', 'RetriableException'];

/** Where a server is, and what to call it in errors. */
export interface Server {
  /** Its name in errors, such as "ResourceManager rm1". */
  name: string;
  host: string;
  port: number;
  /** A sentence on what to check if it does not answer. */
  advice: string;
}

/** What all connections of one client share. */
export interface RpcSettings {
  clock: Clock;
  user: string;
  protection: Protection[];
  /** The deadline for connecting and logging in. */
  connectMs: number;
  callMs: number;
  idleMs: number;
}

interface Pending {
  frame: Buffer;
  sent: boolean;
  cancelDeadline?(): void;
  resolve(reply: Frame): void;
  reject(error: Error): void;
}

/** One socket to one server. Any fault ends it, along with every call on it. */
export class Connection {
  readonly #socket: Socket;
  readonly #clientId = randomBytes(16);
  readonly #pending = new Map<number, Pending>();
  readonly #outer = new FrameSplitter();
  readonly #unwrapped = new FrameSplitter();
  #state: 'opening' | 'open' | 'ended' = 'opening';
  #layer: Answer['layer'];
  #nextId = 0;
  /** The deadline for opening, and after that the one for idling. */
  #cancelTimer: () => void;

  constructor(
    private readonly server: Server,
    private readonly protocol: string,
    readonly token: Token | undefined,
    private readonly handshake: Exchange | undefined,
    private readonly settings: RpcSettings,
    private readonly ended: () => void,
  ) {
    this.#socket = connect({ host: server.host, port: server.port, noDelay: true })
      .on('connect', () => this.#greet())
      .on('data', (chunk) => this.#receive(chunk))
      .on('error', (error: NodeJS.ErrnoException) =>
        this.#fail(`cannot be reached (${error.code ?? error.message})`),
      )
      .on('end', () => this.#fail('hung up'));
    this.#cancelTimer = this.#deadline(settings.connectMs);
  }

  /**
   * Makes one call, once the login is done. `read` may throw on a reply that lacks something, which
   * counts as no reply.
   */
  call<Reply, T>(method: string, request: object, read: (reply: Reply) => T): Promise<T> {
    const id = this.#nextId;
    this.#nextId = (id + 1) % 2 ** 31;
    const frame = encodeFrame(
      this.#header(id),
      ['Call', { method, protocol: this.protocol, version: 1 }],
      [`${method}Request`, request],
    );
    return new Promise((resolve, reject) => {
      const pending: Pending = {
        frame,
        sent: false,
        resolve: (reply) => resolve(read(reply.read<Reply>(`${method}Reply`))),
        reject,
      };
      this.#pending.set(id, pending);
      if (this.#state === 'open') this.#send(pending);
    });
  }

  close(): void {
    this.#end((sent) => new Unreachable(`The connection to the ${this.#who} was closed.`, sent));
  }

  get #who(): string {
    return `${this.server.name} at ${this.server.host}:${this.server.port}`;
  }

  #greet(): void {
    const auth = this.handshake ? AUTH.sasl : AUTH.none;
    const preamble = [...Buffer.from('hrpc'), IPC_VERSION, 0, auth];
    // This goes as one packet. A server that refuses us hangs up, and a later write would
    // lose us its reason.
    this.#socket.cork();
    this.#socket.write(Buffer.from(preamble));
    if (this.handshake) this.#writeSasl({ state: SASL.negotiate });
    else this.#open();
    this.#socket.uncork();
  }

  #open(): void {
    this.#state = 'open';
    // A login already says who we are, and the server hangs up if the context names anyone else.
    const user = this.handshake ? {} : { name: this.settings.user };
    const context: Part = ['Context', { user, protocol: this.protocol }];
    this.#write(encodeFrame(this.#header(CALL_ID.context), context));
    for (const pending of this.#pending.values()) this.#send(pending);
  }

  #send(pending: Pending): void {
    this.#cancelTimer();
    pending.sent = true;
    pending.cancelDeadline = this.#deadline(this.settings.callMs);
    this.#write(pending.frame);
  }

  #write(frame: Buffer): void {
    if (!this.#layer) return void this.#socket.write(frame);
    for (const token of this.#layer.wrapper.wrap(frame)) {
      this.#writeSasl({ state: SASL.wrap, token });
    }
  }

  #writeSasl(message: object): void {
    this.#socket.write(encodeFrame(this.#header(CALL_ID.sasl), ['Sasl', message]));
  }

  #header(callId: number): Part {
    const clientId = callId === CALL_ID.sasl ? Buffer.alloc(0) : this.#clientId;
    return ['RequestHeader', { kind: PROTOBUF_KIND, operation: 0, callId, clientId }];
  }

  #receive(chunk: Buffer): void {
    try {
      for (const frame of this.#outer.push(chunk)) this.#take(frame, false);
    } catch (error) {
      this.#abandon(error as Error);
    }
  }

  #abandon(error: Error): void {
    const { message } = error;
    if (error instanceof Unreachable || error instanceof Answered) this.#end(() => error);
    else if (error instanceof Mismatch) this.#end(() => new Error(`The ${this.#who} ${message}`));
    else this.#fail(`sent something that is not Hadoop RPC (${message})`);
  }

  #take(frame: Frame, unwrapped: boolean): void {
    if (this.#state === 'ended') return;
    const { callId, status, className, text } = frame.read<{
      callId: number;
      status: number;
      className: string;
      text: string;
    }>('ResponseHeader');
    // The field is unsigned, but the reserved ids are negative.
    const id = callId | 0;
    if (status === STATUS.success && id === CALL_ID.sasl && !unwrapped) {
      return this.#takeSasl(frame.read('Sasl'));
    }
    if (this.#layer && !unwrapped) throw new Error('a reply came without the agreed protection');
    if (status !== STATUS.success && (status !== STATUS.error || id < 0)) {
      return this.#end((sent) => this.#refusal(className, text, sent));
    }

    const pending = this.#pending.get(id);
    if (!pending?.sent) throw new Error('a reply belongs to no call');
    if (status === STATUS.success) pending.resolve(frame);
    else pending.reject(this.#refusal(className, text, true));
    pending.cancelDeadline?.();
    this.#pending.delete(id);
    if (this.#pending.size === 0) {
      this.#cancelTimer = this.settings.clock.after(this.settings.idleMs, () => this.close());
    }
  }

  #takeSasl(message: SaslMessage): void {
    if (this.#layer && message.state === SASL.wrap) {
      const data = this.#layer.unwrapper.unwrap(message.token);
      for (const frame of this.#unwrapped.push(data)) this.#take(frame, true);
      return;
    }
    if (!this.handshake || this.#state !== 'opening') {
      throw new Error('a SASL message came out of turn');
    }
    const step = this.handshake.step(message);
    if (!(step instanceof Promise)) return this.#follow(step);
    step.then((later) => this.#follow(later)).catch((error: Error) => this.#abandon(error));
  }

  #follow(step: SaslStep): void {
    if (this.#state !== 'opening') return;
    if ('send' in step) return this.#writeSasl(step.send);
    this.#layer = step.layer;
    this.#open();
  }

  #refusal(javaClass: string, text: string, sent: boolean): Error {
    const error = new RemoteError(javaClass, text);
    if (NOT_NOW.includes(error.className)) {
      return new Unreachable(`The ${this.#who} is not serving now (${error.message}).`, sent);
    }
    if (this.handshake && !sent) return new LoginRefused(javaClass, text);
    if (!error.message.startsWith('SIMPLE authentication is not enabled')) return error;
    if (error.message.includes('KERBEROS')) {
      return new Unreachable(
        `The ${this.#who} requires Kerberos, but the sidecar's hadoop.security.authentication ` +
          "does not say so. Restart it with the cluster's own core-site.xml.",
        false,
      );
    }
    const message = `The ${this.#who} takes only tokens, so this is not its port for clients. ${this.server.advice}`;
    return new RemoteError(javaClass, text, message);
  }

  #deadline(ms: number): () => void {
    return this.settings.clock.after(ms, () => this.#fail(`did not answer within ${ms / 1000} s`));
  }

  #fail(what: string): void {
    this.#end((sent) => new Unreachable(`The ${this.#who} ${what}. ${this.server.advice}`, sent));
  }

  #end(errorFor: (sent: boolean) => Error): void {
    if (this.#state === 'ended') return;
    this.#state = 'ended';
    this.#cancelTimer();
    this.#socket.destroy();
    for (const { cancelDeadline, reject, sent } of this.#pending.values()) {
      cancelDeadline?.();
      reject(errorFor(sent));
    }
    this.#pending.clear();
    this.ended();
  }
}
