// Works out why one of the doctor's calls failed, and what to do about it.
import { Unreachable } from '../../client/unreachable.ts';
import { isExpiry, RENEW_TOKEN } from '../explain.ts';
import type { Evidence } from './ask.ts';
import { failed, type Finding } from './finding.ts';

/** Patterns of causes, each with its fix. The first match wins, so narrow ones come first. */
type Fixes = [cause: RegExp, fix: string][];

const CONNECTION_FIXES: Fixes = [
  [/PROXY/, "Correct HTTPS_PROXY and its login, or name the server's host in NO_PROXY."],
  [/ECONNREFUSED/, 'Start the server, or correct the host and port in HERDWICK_URL.'],
  [/ENOTFOUND|EAI_AGAIN/, "Correct the host in HERDWICK_URL, or this machine's DNS."],
  [
    /WRONG_VERSION_NUMBER|PACKET_LENGTH/,
    'That port speaks plain HTTP, as `herdwick serve` does. Use http://, or the address of the TLS proxy in front of it.',
  ],
  [/ALTNAME/, 'Use a host name that the certificate covers.'],
  [/CERT_HAS_EXPIRED|NOT_YET_VALID/, "Renew the certificate, or correct this machine's clock."],
  [
    /CERT|UNABLE_TO_VERIFY/,
    "Set NODE_EXTRA_CA_CERTS to a file with the certificate of the server's authority.",
  ],
  [
    /UND_ERR_SOCKET|ECONNRESET|HPE_/,
    'Check the port in HERDWICK_URL, and whether it needs https://.',
  ],
];

/** These match the server's words for a failure, which come from its store's library or disk. */
const STORE_FIXES: Fixes = [
  [
    /PostgreSQL.*synchronous standby/,
    "Start the standby, or mend its link. If it has been promoted, stop this primary. To go on with no standby, empty the primary's synchronous_standby_names.",
  ],
  [
    /PostgreSQL.*without TLS/,
    "Add sslmode=require to the server's HERDWICK_STORE, or admit the server in pg_hba.conf.",
  ],
  [
    /PostgreSQL.*has a certificate/,
    "In the server's HERDWICK_STORE, give its authority as sslrootcert, and host names that it covers.",
  ],
  [
    /PostgreSQL.*(password|the user|no such database|TLS|not Herdwick's)/,
    "Check the server's HERDWICK_STORE against pg_hba.conf, and that its user owns the database.",
  ],
  [
    /PostgreSQL has no usable primary/,
    "Start the primary, or promote its standby. The server's HERDWICK_STORE must list both.",
  ],
  [/PostgreSQL/, "Read PostgreSQL's log, and check the link to it from the server."],
  [/the disk that holds/, 'Make room on that disk. The server then goes on by itself.'],
  [/its files in/, 'Check that folder and its disk. If its files are damaged, restore a backup.'],
  [
    /ResourceNotFound|there is no table/,
    "Check the server's HERDWICK_TABLE and AWS_REGION. If they are right, create the table, or wait until it is active.",
  ],
  [
    /AccessDenied/,
    "The server's AWS identity may not use the table, or the table is missing and it may not create one. Check HERDWICK_TABLE, AWS_REGION and the IAM policy.",
  ],
  [
    /Credentials|UnrecognizedClient|Signature|ExpiredToken/,
    "Give the server valid AWS credentials, and check the server's clock.",
  ],
  [/Throttling|Throughput|RequestLimit/, "Raise the table's capacity, or bill it on demand."],
  [/a restore/, 'Wait for `herdwick restore` to end, or run it again.'],
];

function fixFor(fixes: Fixes, cause = ''): string | undefined {
  return fixes.find(([pattern]) => pattern.test(cause))?.[1];
}

/** Returns the fix for a fault of the store, if it is a known one. */
export const storeFix = (fault: string): string | undefined => fixFor(STORE_FIXES, fault);

/** Explains a call that got no answer, or one that Herdwick's routes would not give. */
export function urlFault(url: string, { problem, status, location, code }: Evidence): Finding {
  // A reply that began and never ended counts as none.
  if (problem && (status === undefined || problem.message.includes('did not reply'))) {
    const fix =
      problem instanceof Unreachable
        ? 'Check HERDWICK_URL, any firewall on the way, and that the server is not stopped or stuck.'
        : 'Correct HERDWICK_URL.';
    return failed('url', problem.message, fixFor(CONNECTION_FIXES, code) ?? fix);
  }
  if (location !== undefined && status && status >= 300 && status < 400) {
    // A login's address may have a secret in its query.
    const to = URL.canParse(location, url) ? new URL(location, url) : undefined;
    return failed(
      'url',
      `${url} redirects${to ? ` to ${to.origin}${to.pathname}` : ''}, and clients follow no redirect.`,
      'Set HERDWICK_URL to the final address. If that is a login page, exempt the API from it.',
    );
  }
  if (problem?.kind === 'not-found') {
    const detail = `Herdwick is at ${new URL(url).origin}, but not under that path.`;
    return failed('url', detail, 'Take the path off HERDWICK_URL, or have the proxy strip it.');
  }
  const detail = `What answers at ${url} (HTTP ${status}) is not Herdwick.`;
  if (status === 401 || status === 403 || status === 407) {
    const fix = 'A proxy wants a login of its own. Have it pass requests on as they are.';
    return failed('url', detail, fix);
  }
  if (status === 429 || (status ?? 0) >= 500) {
    const fix =
      "A proxy or the platform cannot get an answer from the functions. Check that they run and have all their settings: the platform's log says which is missing.";
    return failed('url', detail, fix);
  }
  return failed('url', detail, 'Correct the host, port and path in HERDWICK_URL.');
}

/** Explains why a server that is known to be Herdwick did not give what was asked. */
export function healthFault(url: string, answer: Evidence): Finding {
  const { problem, status } = answer;
  if (problem instanceof Unreachable && problem.lost && status === undefined) {
    const fix = "Read the server's log. With very many apps, give a longer --timeout.";
    return failed('store', problem.message, fix);
  }
  if (!problem || problem instanceof Unreachable) return urlFault(url, answer);
  const { kind, message } = problem;
  if (kind === 'not-found') {
    return failed('version', 'The server is too old for these checks.', 'Upgrade the server.');
  }
  if (message.startsWith('There is no token')) {
    const fix = 'Have the proxy in front of the server pass on the Authorization header.';
    return failed('token', 'The token was sent, but did not arrive.', fix);
  }
  if (isExpiry(message)) return failed('token', message, RENEW_TOKEN);
  if (kind !== 'unavailable' && kind !== 'internal') {
    const detail = status ? 'The server does not know it, or it has been revoked.' : message;
    return failed('token', detail, "Set HERDWICK_TOKEN to one of this server's tokens.");
  }
  const fix =
    kind === 'internal'
      ? "Look for that id in the server's log."
      : "Check that the store is up, and that the server's AWS_REGION and AWS_ENDPOINT_URL lead to it.";
  return failed('store', message.replace(/ Try again\.$/, ''), storeFix(message) ?? fix);
}
