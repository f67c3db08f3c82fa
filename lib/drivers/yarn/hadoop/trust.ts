// Which certificates the web ports may have.
import { X509Certificate } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { createSecureContext, rootCertificates, type ConnectionOptions } from 'node:tls';
import type { HadoopConfig } from './config.ts';
import { Unreachable } from './errors.ts';

const CA_KEY = 'herdwick.ca-file';

/**
 * Returns TLS options that trust Node's authorities, and the cluster's own if one is configured.
 */
export function trustedBy(config: HadoopConfig, env: NodeJS.ProcessEnv): ConnectionOptions {
  // This is said outright, so that NODE_TLS_REJECT_UNAUTHORIZED does not turn it off.
  const strict = { rejectUnauthorized: true };
  const file = config.get(CA_KEY);
  if (!file) return strict;
  // A list of our own replaces Node's, so it has to repeat that.
  const ca = [...rootCertificates, readAuthority(config, resolve(config.dir, file))];
  const extra = env.NODE_EXTRA_CA_CERTS;
  if (extra && existsSync(extra)) ca.push(readFileSync(extra, 'utf8'));
  return { ...strict, secureContext: createSecureContext({ ca }) };
}

function readAuthority(config: HadoopConfig, path: string): string {
  try {
    const pem = readFileSync(path, 'utf8');
    // A context would take any text, and then trust nothing more.
    new X509Certificate(pem);
    return pem;
  } catch (error) {
    const { syscall, code } = error as NodeJS.ErrnoException;
    const fault = syscall ? `cannot be read (${code})` : 'holds no certificate in PEM form';
    throw config.invalid(CA_KEY, `names ${path}, which ${fault}`);
  }
}

/**
 * Turns Node's refusal of a certificate into an error that names the fix. Other errors give
 * nothing.
 */
export function explainDistrust(error: NodeJS.ErrnoException, url: URL): Unreachable | undefined {
  const { code = '' } = error;
  if (!/CERT|UNABLE_TO_VERIFY/.test(code)) return undefined;
  let fix = `Set ${CA_KEY} to a PEM file with the cluster's CA.`;
  if (code.includes('ALTNAME')) fix = 'In the Hadoop settings, use a host name that it lists.';
  if (/EXPIRED|NOT_YET/.test(code)) fix = "Check its dates, and the sidecar's clock.";
  return new Unreachable(
    `The certificate of ${url.origin} is not trusted (${code}). ${fix}`,
    false,
  );
}
