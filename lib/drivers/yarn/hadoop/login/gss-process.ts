// The `kerberos` add-on, in a process of its own. libkrb5 reads the real environment, and a call that
// waits for a KDC cannot be cancelled: in the sidecar it would hold one of the four threads that
// name look-ups and files share, and would delay the exit.
import { spawn, type ChildProcess } from 'node:child_process';
import type { Clock } from '../../../../base/clock.ts';

/** One step of a GSSAPI exchange, which `context` names. Tokens are in base64. */
export type GssRequest = { context: number } & (
  | { op: 'start'; service: string; principal?: string; mutual: boolean }
  | { op: 'step' | 'unwrap' | 'wrap'; token: string }
);

/** The token that a step has made, in base64. */
export interface GssReply {
  token: string;
  /** Our principal, once the context is complete. */
  principal: string;
}

/** As well as libkrb5's own words, an error's message may start with one of these. */
export const NO_ADD_ON = 'no add-on';
export const TIMED_OUT = 'timed out';

/**
 * An idle process is ended after this long. The next reads the configuration afresh, and has none
 * of the old one's tickets from a keytab.
 */
const IDLE_MS = 10_000;

/**
 * The child's program. It is text, so that the bundle needs no second entry. Only a mutual context
 * has further steps.
 */
const PROGRAM = `
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
const contexts = new Map();
function load() {
  try {
    return require('node:module').createRequire(process.argv[1])('kerberos');
  } catch (error) {
    throw new Error('${NO_ADD_ON}: ' + error.message.split('\\n')[0]);
  }
}
async function serve({ context, op, token = '', service, principal, mutual }) {
  let client = contexts.get(context);
  if (op === 'start') {
    const gss = load();
    const flags = mutual ? gss.GSS_C_MUTUAL_FLAG | gss.GSS_C_INTEG_FLAG : gss.GSS_C_INTEG_FLAG;
    client = await gss.initializeClient(service, { principal, flags, mechOID: gss.GSS_MECH_OID_KRB5 });
    if (mutual) contexts.set(context, client);
  }
  if (op === 'wrap') contexts.delete(context);
  return { token: (await client[op === 'start' ? 'step' : op](token)) ?? '', principal: client.username ?? '' };
}
let turn = Promise.resolve();
process.on('message', (request) => {
  turn = turn.then(() => serve(request)).catch((error) => ({ fault: error.message })).then((reply) => process.send(reply));
});`;

/** Starts the child when it is needed, and kills it when it is idle or misses a deadline. */
export class GssProcess {
  #child?: ChildProcess;
  /** Those who wait for an answer, in the order in which the child gives them. */
  #waiting: { resolve(reply: GssReply): void; reject(error: Error): void }[] = [];
  #cancelTimer?: () => void;

  constructor(
    private readonly env: NodeJS.ProcessEnv,
    private readonly deadlineMs: number,
    private readonly clock: Clock,
  ) {}

  ask(request: GssRequest): Promise<GssReply> {
    return new Promise((resolve, reject) => {
      (this.#child ??= this.#spawn()).send?.(request);
      if (this.#waiting.push({ resolve, reject }) === 1) this.#arm();
    });
  }

  /** Kills the child, and fails all who wait. A later `ask` starts another. */
  stop(reason = 'the login was interrupted'): void {
    this.#cancelTimer?.();
    this.#child?.kill('SIGKILL');
    this.#child = undefined;
    for (const { reject } of this.#waiting.splice(0)) reject(new Error(reason));
  }

  #spawn(): ChildProcess {
    const args = ['--input-type=commonjs', '-e', PROGRAM, import.meta.url];
    const child = spawn(process.execPath, args, {
      env: this.env,
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    const lost = (how: unknown): void => {
      if (this.#child === child) this.stop(`the process that logs in ended with ${how}`);
    };
    return child
      .on('error', (error: NodeJS.ErrnoException) => lost(error.code))
      .on('exit', (code, signal) => lost(signal ?? code))
      .on('message', (reply: GssReply | { fault: string }) => {
        if (this.#child !== child) return;
        const asker = this.#waiting.shift();
        this.#arm();
        if (!('fault' in reply)) return asker?.resolve(reply);
        asker?.reject(new Error(reply.fault));
        // After a failure libkrb5 leaves the keytab alone for 30 s, and hides the reason.
        if (this.#waiting.length === 0) this.stop();
      });
  }

  #arm(): void {
    this.#cancelTimer?.();
    const ms = this.#waiting.length > 0 ? this.deadlineMs : IDLE_MS;
    this.#cancelTimer = this.clock.after(ms, () => this.stop(TIMED_OUT));
  }
}
