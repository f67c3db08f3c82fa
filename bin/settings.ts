// Finds the URL, the token and the webhook secret: in the environment, or else at a local server.
import { randomBytes } from 'node:crypto';
import { join, resolve } from 'node:path';
import type { Secrets } from '../functions/access/auth.ts';
import type { Located } from '../lib/cli/doctor/ask.ts';
import { CliError, EXIT } from '../lib/cli/exit.ts';
import { giveUp } from '../lib/cli/outage.ts';
import { Herdwick } from '../lib/client/index.ts';
import { newWebhookSecret, splitSecrets } from '../lib/protocol/signing.ts';
import { readRecord, writeRecord } from './data-folder.ts';
import { asUsage } from './flag-values.ts';
import { DEFAULT_PORT, localServers, serverOf } from './local-servers.ts';
import { fetchByProxy } from './proxy.ts';

const VARIABLES = { token: 'HERDWICK_TOKEN', webhookSecret: 'HERDWICK_WEBHOOK_SECRET' } as const;

function fromEnvironment(name: string): string | undefined {
  const value = process.env[name]?.trim() || undefined;
  if (value && name === VARIABLES.webhookSecret) asUsage(() => splitSecrets(value));
  return value;
}

const secretsFile = (dir: string): string => join(dir, 'secrets.json');

/**
 * Returns a server's token and webhook secret. One that is not set is made, and kept in the data
 * folder. One from the environment is never written down.
 */
export function serverSecrets(dir: string): Secrets {
  const kept = readRecord<Partial<Secrets>>(secretsFile(dir)) ?? {};
  const obtain = (which: keyof Secrets, make: () => string): string => {
    const known = fromEnvironment(VARIABLES[which]) ?? kept[which];
    if (known) return known;
    const made = (kept[which] = make());
    writeRecord(secretsFile(dir), kept);
    return made;
  };
  return {
    token: obtain('token', () => randomBytes(32).toString('base64url')),
    webhookSecret: obtain('webhookSecret', newWebhookSecret),
  };
}

/** What helps to choose among local servers: `--data`, and the app that the command is about. */
interface Hints {
  data?: string;
  app?: string;
}

/**
 * Finds the server to call, and the one of its secrets that `which` names. A secret that was read
 * from a local server's folder is only ever sent to that server.
 */
export function findServer(which: keyof Secrets, { data, app }: Hints = {}): Located {
  const given = data ? undefined : fromEnvironment('HERDWICK_URL');
  const local = data
    ? serverOf(resolve(data))
    : localServers(app).find(({ url }) => !given || url === given.replace(/\/$/, ''));
  const set = fromEnvironment(VARIABLES[which]);
  const url =
    given ?? local?.url ?? (set && !data ? `http://127.0.0.1:${DEFAULT_PORT}` : undefined);
  if (!url) {
    throw new CliError(
      `No Herdwick server is running ${data ? `on ${data}` : 'here'}. Start one with \`herdwick serve\` or ` +
        `\`herdwick run\`, or set HERDWICK_URL and ${VARIABLES[which]}.`,
      EXIT.unreachable,
    );
  }
  const secret = set ?? (local && readRecord<Partial<Secrets>>(secretsFile(local.dir))?.[which]);
  if (!secret) {
    const server = local ? `${url}, whose data is in ${local.dir}` : 'HERDWICK_URL';
    throw new CliError(`Set ${VARIABLES[which]} to that of the server at ${server}.`, EXIT.usage);
  }
  return { url, secret, fetch: fetchByProxy(url) };
}

/** Returns a client for a command, which fails at an outage unless the call asks for patience. */
export async function connect(hints: Hints): Promise<Herdwick> {
  const { url, secret, fetch } = findServer('token', hints);
  return new Herdwick({ url, token: secret, fetch, onOutage: giveUp });
}
