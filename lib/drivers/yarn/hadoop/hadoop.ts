// The way in to our client of Hadoop's RPC and web ports. It reads the cluster's settings, chooses
// how to log in, and makes the clients of the RM (ResourceManager) and the NMs (NodeManagers).
import type { Clock } from '../../../base/clock.ts';
import { RM_CHECK_MS } from '../../../protocol/driver.ts';
import { findRms, findRmWebUrls } from './addresses.ts';
import { Channel, type ChannelOptions } from './channel.ts';
import { type HadoopConfig, systemUser } from './config.ts';
import type { RpcSettings, Server } from './connection.ts';
import { writeToken } from './credentials.ts';
import { type Protection, PROTECTIONS } from './digest-md5.ts';
import { parseNodeId } from './ids.ts';
import { knock, knocking } from './knock.ts';
import { PRINCIPAL_KEY } from './login/advice.ts';
import { Delegation } from './login/delegation.ts';
import { Kerberos } from './login/kerberos.ts';
import { eitherIssuer, Login, rmTokenIn } from './login/login.ts';
import { RpcIssuer } from './login/rpc-issuer.ts';
import { WebIssuer } from './login/web-issuer.ts';
import { Master } from './master.ts';
import { NodeManager } from './node-manager.ts';
import { findQueueLimit } from './queue-limit.ts';
import type { Token } from './records.ts';
import { ResourceManager } from './resource-manager.ts';
import { TokenFile } from './token-file.ts';
import { WebClient } from './web-client.ts';

export type { Master, NodeManager, ResourceManager };

/**
 * Default deadlines. Java's are 20 s and 2 min, but a silent RM delays the move to the next by this
 * long.
 */
const CONNECT_MS = 10_000;
const CALL_MS = 30_000;
/**
 * How long an idle connection is kept. It is half of what a busy server allows, so that it is we
 * who hang up, and never during a call.
 */
const IDLE_MS = 10_000;

const CLIENT_PROTOCOL = 'ApplicationClientProtocolPB';
const MASTER_PROTOCOL = 'ApplicationMasterProtocolPB';
const NODE_PROTOCOL = 'ContainerManagementProtocolPB';

/**
 * A client of one YARN cluster. Each call is one attempt with a deadline, and fails with
 * `Unreachable` if another may succeed, or with `RemoteError` if a server refused it.
 */
export class Hadoop {
  /** Whether the cluster has Kerberos. */
  readonly secure: boolean;
  /**
   * Whether we have a Kerberos login, which web ports with SPNEGO need. A token file gives none.
   */
  readonly canNegotiate: boolean;
  readonly tokenFile?: TokenFile;
  readonly rm: ResourceManager;
  readonly web: WebClient;
  readonly #login?: Login;
  readonly #kerberos?: Kerberos;
  readonly #delegation?: Delegation;
  readonly #settings: RpcSettings;
  readonly #schedulers: Server[];
  /** The RM's two ports again, with the short deadlines that `checkRm` needs. */
  readonly #checked: { clients: ResourceManager; scheduler: Channel };
  readonly #busy = new Set<Channel>();
  #closed = false;

  constructor(
    readonly config: HadoopConfig,
    env: NodeJS.ProcessEnv,
    private readonly clock: Clock,
  ) {
    this.secure = isSecure(config);
    if (env.HADOOP_TOKEN_FILE_LOCATION)
      this.tokenFile = new TokenFile(env.HADOOP_TOKEN_FILE_LOCATION);
    const user = env.HADOOP_USER_NAME || systemUser(env);
    if (!user) throw new Error('This process has no user name for YARN. Set HADOOP_USER_NAME.');

    // To Hadoop 0 means no deadline, which we never go without.
    const duration = (key: string, fallback: number): number =>
      Math.max(config.getNumber(key, 0), 0) || fallback;
    this.#settings = {
      clock,
      user,
      protection: readProtection(config),
      connectMs: duration('ipc.client.connect.timeout', CONNECT_MS),
      callMs: duration('ipc.client.rpc-timeout.ms', CALL_MS),
      idleMs: duration('ipc.client.connection.maxidletime', IDLE_MS),
    };
    this.#schedulers = findRms(config, 'scheduler.address');

    const named = env.KRB5CCNAME || env.KRB5_CLIENT_KTNAME || config.get(PRINCIPAL_KEY);
    this.canNegotiate = this.secure && Boolean(named || !rmTokenIn(this.tokenFile));
    if (this.canNegotiate) this.#kerberos = new Kerberos(config, env, this.#settings.callMs, clock);
    this.web = new WebClient(config, env, clock, this.#kerberos);
    this.#delegation = this.#kerberos && this.#delegate(this.#kerberos);
    const clients = this.#channel(findRms(config, 'address'), CLIENT_PROTOCOL);
    if (this.secure) this.#login = new Login(clients, clock, this.tokenFile, this.#delegation);
    this.rm = new ResourceManager(this.#login ?? clients);

    const brief = this.#channel(findRms(config, 'address'), CLIENT_PROTOCOL, this.#briefly());
    const login = this.secure && new Login(brief, clock, this.tokenFile, this.#delegation);
    this.#checked = {
      clients: new ResourceManager(login || brief),
      scheduler: this.#knocker(this.#schedulers, MASTER_PROTOCOL),
    };
  }

  /**
   * YARN's short name for us. With a Kerberos login only the RM can tell it, so until a call on `rm`
   * has succeeded this is the local user's. Read it when it is needed, and do not keep it.
   */
  get user(): string {
    return this.#login?.user ?? this.#settings.user;
  }

  /** Why the Kerberos login fails. Calls go on for a while regardless, on a token or a cookie. */
  get loginTrouble(): string | undefined {
    return this.#kerberos?.trouble ?? this.#delegation?.trouble ?? this.web.trouble;
  }

  /** Makes a client of the RM's scheduler port, for the application that the token names. */
  master(token: Token): Master {
    return new Master(token, (current) =>
      this.#channel(this.#schedulers, MASTER_PROTOCOL, { token: current }),
    );
  }

  /**
   * Makes a client of one NM. `token` is read at each call. It holds nothing while idle, so it need
   * not be closed.
   */
  node(nodeId: string, token: () => Token): NodeManager {
    return new NodeManager(this.#channel([nodeServer(nodeId)], NODE_PROTOCOL, { token }));
  }

  /** Rejects unless the RM serves us on its client port, and answers on its scheduler port. */
  async checkRm(): Promise<void> {
    const { clients, scheduler } = this.#checked;
    // Hardly any node is ever in this state, and the RM logs nothing of the call.
    await clients.getClusterNodes(['new']);
    await knock(scheduler);
  }

  /** Rejects unless the NM answers on its RPC port. */
  checkNode(nodeId: string): Promise<void> {
    return knock(this.#knocker([nodeServer(nodeId)], NODE_PROTOCOL));
  }

  /**
   * Describes the limit on applications that holds this one back, if one does and the RM's web port
   * shows it. With no id, any of this user's applications in the queue counts.
   */
  async queueLimit(queue: string, application?: string): Promise<string | undefined> {
    const applicant = { queue, user: this.user, application };
    // The RM's web port, unlike an NM's, takes a delegation token in place of Kerberos.
    const token = this.secure && !this.canNegotiate && rmTokenIn(this.tokenFile);
    const headers = token
      ? { 'X-Hadoop-Delegation-Token': writeToken(token).toString('base64url') }
      : undefined;
    return findQueueLimit(this.web, findRmWebUrls(this.config), applicant, headers);
  }

  /**
   * Ends every connection and timer. Calls in flight, and any later ones, fail with `Unreachable`.
   */
  close(): void {
    this.#closed = true;
    for (const channel of this.#busy) channel.close();
    this.#delegation?.close();
    this.#kerberos?.close();
    this.web.close();
  }

  #delegate(kerberos: Kerberos): Delegation {
    const { config } = this;
    const { protection, connectMs, callMs } = this.#settings;
    const urls = findRmWebUrls(config);
    const rpc = new RpcIssuer(kerberos, config, findRms(config, 'address'), (rm, exchange) =>
      this.#channel([rm], CLIENT_PROTOCOL, { exchange }),
    );
    const web = new WebIssuer(this.web, urls, callMs);
    const slow =
      'The Kerberos login is taking long. Check that the KDC in ' +
      `${kerberos.source.config} answers, and the ResourceManager at ${urls.join(' or ')}.`;
    const issuer = eitherIssuer(web, protection.includes('authentication') ? rpc : undefined);
    return new Delegation(issuer, connectMs, slow, this.clock);
  }

  #briefly(): Pick<ChannelOptions, 'settings'> {
    return { settings: { ...this.#settings, connectMs: RM_CHECK_MS, callMs: RM_CHECK_MS } };
  }

  #knocker(servers: Server[], protocol: string): Channel {
    return this.#channel(servers, protocol, { ...this.#briefly(), exchange: knocking });
  }

  #channel(
    servers: Server[],
    protocol: string,
    options?: Partial<Pick<ChannelOptions, 'token' | 'exchange' | 'settings'>>,
  ): Channel {
    return new Channel({
      servers,
      protocol,
      settings: this.#settings,
      ...options,
      busy: this.#busy,
      closed: () => this.#closed,
    });
  }
}

function nodeServer(nodeId: string): Server {
  return {
    name: 'NodeManager',
    ...parseNodeId(nodeId),
    advice: 'Check that it is running, and that the sidecar can resolve and reach that address.',
  };
}

function isSecure(config: HadoopConfig): boolean {
  const key = 'hadoop.security.authentication';
  const method = config.get(key)?.toLowerCase() || 'simple';
  if (method === 'simple' || method === 'kerberos') return method === 'kerberos';
  throw config.invalid(key, `is "${method}", and Herdwick needs simple or kerberos`);
}

function readProtection(config: HadoopConfig): Protection[] {
  const key = 'hadoop.rpc.protection';
  const levels = config.getList(key).map((name) => {
    const level = PROTECTIONS.find((known) => known === name.toLowerCase());
    if (level) return level;
    throw config.invalid(key, `has "${name}", which is none of ${PROTECTIONS.join(', ')}`);
  });
  return levels.length > 0 ? levels : ['authentication'];
}
