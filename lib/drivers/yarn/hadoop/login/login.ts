// How the RM's client port knows us on a Kerberos cluster: by a delegation token, which is either
// from a token file or had for a Kerberos login.
import type { Clock } from '../../../../base/clock.ts';
import type { Channel } from '../channel.ts';
import { LoginRefused, Unreachable } from '../errors.ts';
import type { Token } from '../records.ts';
import type { TokenFile } from '../token-file.ts';
import type { Delegation } from './delegation.ts';
import { type Issuer, readIdentifier, TOKEN_KIND } from './issuer.ts';
import { NoSpnego } from './web-issuer.ts';

/**
 * How long to go without asking for a token, once the RM has refused a fresh one. It keeps each for
 * a day, so asking at every call would fill its memory.
 */
const REISSUE_MS = 120_000;

/** Returns the RM's delegation token in a token file, if it has one. */
export function rmTokenIn(file: TokenFile | undefined): Token | undefined {
  return [...(file?.current().tokens.values() ?? [])].find(({ kind }) => kind === TOKEN_KIND);
}

/**
 * Makes calls on the client port's channel, each with a token. After a refusal it tries once more
 * with a new one. A failure to log in is always `Unreachable`.
 */
export class Login {
  /** The file's token, if the RM turned it down when it was last tried. */
  #stale?: Token;
  /** The file's token that was last used. */
  #filed?: Token;
  #freshRefusedAt = -Infinity;

  constructor(
    private readonly channel: Channel,
    private readonly clock: Clock,
    private readonly file?: TokenFile,
    private readonly delegation?: Delegation,
  ) {
    this.#filed = rmTokenIn(file);
  }

  /**
   * YARN's short name for us. For a file's token it is by Hadoop's default rule, as only the RM
   * applies the real ones.
   */
  get user(): string | undefined {
    const token = this.#filed;
    if (!token) return this.delegation?.user;
    try {
      return readIdentifier(token).owner.replace(/[/@].*/s, '');
    } catch {
      return undefined;
    }
  }

  async call<Reply, T>(method: string, request: object, read: (reply: Reply) => T): Promise<T> {
    for (let again = Boolean(this.delegation); ; again = false) {
      const filed = (this.#filed = this.#fromFile());
      const token = filed ?? (await this.delegation?.token());
      if (!token) throw this.#fileFault(`has no ${TOKEN_KIND}`);
      try {
        return await this.channel.call(method, request, read, token);
      } catch (error) {
        if (!(error instanceof LoginRefused)) throw error;
        const due = this.clock.elapsed() - this.#freshRefusedAt >= REISSUE_MS;
        if (filed) this.#stale = filed;
        else if (again && due) this.delegation?.refused(token);
        else if (due) this.#freshRefusedAt = this.clock.elapsed();
        if (again && (filed || due)) continue;
        if (filed) throw this.#fileFault('has a token that has expired, or is unknown to the RM');
        throw new Unreachable(
          `The ResourceManager refused a token that it had just issued (${error.className}). ` +
            'Check that its web port and its client port in the Hadoop settings are of one cluster.',
          false,
        );
      }
    }
  }

  /**
   * Returns the file's token. One that the RM has refused is tried again only if there is no other
   * source.
   */
  #fromFile(): Token | undefined {
    const token = rmTokenIn(this.file);
    return token === this.#stale && this.delegation ? undefined : token;
  }

  #fileFault(what: string): Unreachable {
    const fault =
      this.file?.trouble ??
      `The token file ${this.file?.path} (HADOOP_TOKEN_FILE_LOCATION) ${what}.`;
    return new Unreachable(`${fault} Write a new ${TOKEN_KIND} to it.`, false);
  }
}

/**
 * Makes an issuer that uses the web port if it has SPNEGO, and otherwise the client port, if `rpc`
 * is given.
 */
export function eitherIssuer(web: Issuer, rpc: Issuer | undefined): Issuer {
  const ask = <T>(work: (issuer: Issuer) => Promise<T>): Promise<T> =>
    work(web).catch((error: unknown) => {
      if (!(error instanceof NoSpnego)) throw error;
      if (rpc) return work(rpc);
      throw new Error(
        "The ResourceManager's web port has no SPNEGO, and Herdwick can use Kerberos on its " +
          'client port only if hadoop.rpc.protection allows authentication. Set ' +
          'hadoop.http.authentication.type to kerberos on the cluster, or put an ' +
          `${TOKEN_KIND} in a file and name it in HADOOP_TOKEN_FILE_LOCATION.`,
      );
    });
  return {
    issue: () => ask((issuer) => issuer.issue()),
    renew: (token) => ask((issuer) => issuer.renew(token)),
  };
}
