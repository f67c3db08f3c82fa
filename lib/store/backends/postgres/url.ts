// HERDWICK_STORE, as libpq writes a URL with several hosts. `pg` takes only one host, and reads
// all the rest. No message here quotes the URL, as it holds the password.
import pg from 'pg';

/** One of the servers that the URL names. */
export interface Host {
  /** `host:port`, which messages may show. */
  name: string;
  /** It holds the password. */
  connectionString: string;
}

const PARTS = /^postgres(?:ql)?:\/\/([^/?#@]*@)?([^/?#@]*)(\/[^?#@]*)?(?:\?([^#@]*))?$/;
const HOST = /^(?:\[([\da-f:.]+)\]|([\w.%-]*))(?::(\d{1,5}))?$/i;
const SSL_MODES = ['disable', 'require', 'verify-ca', 'verify-full'];

const FORM =
  'HERDWICK_STORE must look like postgres://USER:PASSWORD@HOST:5432,HOST:5432/DATABASE. ' +
  'In a password, write @ / ? # % as %40 %2F %3F %23 %25.';

/** Returns the URL's servers, each with a URL of its own. It throws if the URL is malformed. */
export function hostsOf(url: string): Host[] {
  const [matched, login = '', hosts = '', database = '/', query] = PARTS.exec(url.trim()) ?? [];
  if (!matched) throw new Error(FORM);
  const given = new URLSearchParams(query);
  if (!SSL_MODES.includes(given.get('sslmode') ?? 'disable')) {
    throw new Error(`In HERDWICK_STORE, sslmode must be one of ${SSL_MODES.join(', ')}.`);
  }
  return hosts.split(',').map((each) => {
    const [valid, ipv6, plain, port] = HOST.exec(each) ?? [];
    const options = new URLSearchParams(given);
    const host = ipv6 ?? (plain ? decoded(plain) : options.get('host'));
    if (valid === undefined || !host || host.includes(',') || Number(port) > 65535) {
      throw new Error(FORM);
    }
    options.set('host', host);
    options.set('port', port ?? options.get('port') ?? '5432');
    options.set('uselibpqcompat', 'true');
    decoded(login);
    // At the sight of a space, `pg` would escape the URL's escapes again.
    const connectionString = `postgres://${login}host${database}?${options}`.replaceAll(' ', '%20');
    checkTls(connectionString);
    return { name: `${ipv6 ? `[${ipv6}]` : host}:${options.get('port')}`, connectionString };
  });
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new Error(FORM);
  }
}

/** A client reads the certificates' files as it is made. */
function checkTls(connectionString: string): void {
  try {
    new pg.Client({ connectionString });
  } catch {
    throw new Error(
      'In HERDWICK_STORE, sslrootcert, sslcert and sslkey must name files that can be read, and sslmode=verify-ca needs sslrootcert.',
    );
  }
}
