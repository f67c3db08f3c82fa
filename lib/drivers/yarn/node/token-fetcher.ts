// The settings of the helper that keeps a container's token file current. It has to ask the sidecar:
// the NM's one call for giving a running container a file, `localize`, also needs a URL to fetch
// from, and under the LinuxContainerExecutor never links what it has fetched.
import { MAX_WAIT_MS } from '../../../protocol/rm.ts';
import { assignments } from '../../supervisor/script.ts';
import { shellSource } from '../../supervisor/source.ts';
import type { Credentials } from '../hadoop/credentials.ts';
import { type TokenKeys, unsealingSettings } from './token-seal.ts';

const FETCHER = shellSource(new URL('./token-fetcher.sh', import.meta.url));

/** The tokens that a container starts with, and the keys for those that follow. */
export interface LaunchTokens {
  credentials: Credentials;
  version: string;
  keys: TokenKeys;
}

/**
 * How long a container may fail to reach the sidecar before that is reported. A restart or a
 * failover is shorter.
 */
export const PATIENCE_MS = 60_000;

const CALL_SECONDS = MAX_WAIT_MS / 1000 + 10;

/** Returns the helper's shell, or nothing if the container has no tokens to keep. */
export function tokenFetcher(env: Record<string, string>, tokens?: LaunchTokens): string {
  const { HERDWICK_SIDECAR: sidecar, HERDWICK_WORKER_TOKEN: bearer } = env;
  // A mistyped --advertise must not fail the launch. The sidecar tells of a container that never calls.
  if (!tokens || !bearer || !URL.canParse(sidecar ?? '')) return '';
  const url = new URL(`${sidecar}/v1/credentials?waitMs=${MAX_WAIT_MS}&held=`);
  const settings = {
    ask: url.protocol === 'http:' ? 'hw_ask_plainly' : 'hw_ask_by_curl',
    sidecar_host: url.host,
    sidecar_name: url.hostname.replace(/^\[|\]$/g, ''),
    sidecar_port: url.port || 80,
    tokens_path: url.pathname + url.search,
    bearer: `Authorization: Bearer ${bearer}`,
    ca_bundle: env.CURL_CA_BUNDLE,
    held: tokens.version,
    call_seconds: CALL_SECONDS,
    patience_seconds: PATIENCE_MS / 1000,
    ...unsealingSettings(tokens.keys),
  };
  return `${FETCHER}\n${assignments(settings)}`;
}
