// The sidecar's credentials in ZooKeeper. Unless the operator gives one, they come from the webhook
// secret, which all of a cluster's sidecars share already.
import { type Auth, ownAcl } from '../../zookeeper/access.ts';
import { vacateCluster } from '../../zookeeper/secure.ts';
import { type Acl, Session, type SessionOptions } from '../../zookeeper/session.ts';
import { deriveKeys } from '../secrets/keys.ts';

/** A sidecar that is stopping waits no longer for ZooKeeper. */
const VACATE_MS = 2000;

const LOCKED_OUT =
  ' Its nodes belong to another HERDWICK_WEBHOOK_SECRET or HERDWICK_ZOOKEEPER_AUTH. Give this ' +
  'sidecar that one (a former webhook secret goes after its own and a comma), or a new chroot.';

/** The sidecar's credentials, in the forms that a session and its nodes take. */
export class ZooKeeperAccess {
  /**
   * The credentials that our nodes admit. In a rotation, sidecars with either secret need to get
   * in.
   */
  readonly auth: Auth;
  readonly acl: Acl;
  /** The options for a session of the sidecar's. */
  readonly session: SessionOptions;

  constructor(
    { auth: given, ...options }: Omit<SessionOptions, 'auth' | 'log'> & { auth?: string },
    secrets: string,
    log: (message: string) => void,
  ) {
    const derived = deriveKeys(secrets, 'zookeeper').map(
      (key) => `herdwick:${key.toString('base64url')}`,
    );
    this.auth = given ?? derived;
    this.acl = ownAcl(this.auth);
    this.session = {
      ...options,
      // With both, an operator's credential can take over nodes that were made without it.
      auth: given ? [given, ...derived] : derived,
      log: (line) => log(line.includes('(NO_AUTH)') ? line + LOCKED_OUT : line),
    };
  }

  /** Closes the sidecar's session. The last sidecar of a cluster with no runs leaves no node. */
  async leave(session: Session, cluster: string): Promise<void> {
    const { connected } = session;
    await session.close();
    if (!connected) return;
    const last = new Session({ ...this.session, log: undefined });
    await last
      .retrying(() => vacateCluster(last, cluster), AbortSignal.timeout(VACATE_MS))
      // Nodes that stay cost nothing to the next sidecar with the same secret.
      .catch(() => {})
      .finally(() => last.close());
  }
}
