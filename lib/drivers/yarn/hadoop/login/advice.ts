// What a Kerberos failure means, and what to do about it.
import { NO_ADD_ON, TIMED_OUT } from './gss-process.ts';

/** The setting that says which principal to log in as. */
export const PRINCIPAL_KEY = 'herdwick.principal';

const SKEW =
  'The clocks of the sidecar, the KDC and the cluster differ by more than Kerberos allows, which ' +
  'is usually 5 minutes. Set them right, with NTP.';

/** Matches libkrb5's words for a fault that concerns one server, and not our login. */
export const UNKNOWN_SERVER = /Server .*not found in Kerberos database/;

/** Where a login comes from. */
export interface Source {
  keytab?: string;
  cache?: string;
  principal?: string;
  config: string;
}

/**
 * Explains a failed login, and names the fix. `words` are libkrb5's, in English. `service` is a
 * principal without its realm.
 */
export function adviseOn(words: string, service: string, source: Source): string {
  const { keytab, cache = 'the default cache', principal, config } = source;
  const said = words.replace(/^(Unspecified GSS failure|No credentials were supplied)[^:]*: /, '');
  const has = (pattern: RegExp): boolean => pattern.test(said);

  if (said.startsWith(NO_ADD_ON)) {
    return (
      `Kerberos needs the npm package kerberos, which does not load (${said.slice(NO_ADD_ON.length + 2)}). ` +
      "Install g++, make, python3 and libkrb5-dev, and in Herdwick's folder run `npm install " +
      '--include=optional && npm rebuild kerberos`.'
    );
  }
  if (said === TIMED_OUT || has(/Cannot (contact any|find) KDC|Cannot resolve network address/)) {
    const what = said === TIMED_OUT ? 'The KDC did not answer in time' : said;
    return `${what}. Check that the KDC is running, and the realm's kdc in ${config}.`;
  }
  if (has(/Clock skew|not yet valid/)) return SKEW;
  if (has(UNKNOWN_SERVER)) {
    return (
      `The KDC does not know the server's principal ${service} (${said}). Give that host the name ` +
      `in its principal, in the Hadoop settings, and check domain_realm and rdns in ${config}.`
    );
  }
  if (keytab) {
    return (
      `The login ${principal ? `as ${principal} ` : ''}from the keytab ${keytab} failed (${said}). ` +
      `Check KRB5_CLIENT_KTNAME and ${PRINCIPAL_KEY}, and that \`kinit -k -t\` takes that keytab.`
    );
  }
  const fix = `Run \`kinit${principal ? ` ${principal}` : ''}\`, or set KRB5_CLIENT_KTNAME to a keytab.`;
  if (has(/expired/i)) return `The Kerberos ticket in ${cache} has expired. ${fix}`;
  if (has(/No Kerberos credentials|No credentials cache|Can't find client principal|not match/)) {
    const whose = principal ? ` for ${principal} (${PRINCIPAL_KEY})` : '';
    return `There is no Kerberos ticket${whose} in ${cache}. ${fix}`;
  }
  return `The Kerberos login failed (${said}). Check ${config}. ${fix}`;
}

/**
 * Explains a server's refusal of a ticket. Nothing of `words` is quoted, as they might hold the
 * ticket.
 */
export function adviseOnRefusal(words: string, server: string, service: string): string {
  if (/Clock skew|not yet valid/i.test(words)) return SKEW;
  return (
    `${server} refused a ticket for ${service}. Check that this is its principal, that its ` +
    'keytab is current, and that hadoop.security.auth_to_local there has a rule for ours.'
  );
}
