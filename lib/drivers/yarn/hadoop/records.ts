// What YARN's servers take and give. Ids are in their text forms.

/** Opaque, and a secret: whoever holds one can act as its owner. */
export interface Token {
  identifier: Buffer;
  password: Buffer;
  kind: string;
  service: string;
}

export interface Resource {
  memoryMb: number;
  vcores: number;
  /** A cluster that has no GPU resource type leaves it out, and ignores it in an ask. */
  gpus?: number;
}

export interface Container {
  id: string;
  /** `host:port` of the NodeManager. */
  node: string;
  host: string;
  httpAddress: string;
  resource: Resource;
  askId: number;
  /** Missing from a grant that `register` lists before `allocate` has delivered it. */
  token?: Token;
}

export interface ContainerStatus {
  id: string;
  /** `running` includes waiting to start, which only `subState` tells apart. */
  state: 'new' | 'running' | 'complete';
  subState?: 'scheduled' | 'running' | 'paused' | 'completing' | 'done';
  diagnostics: string;
  exitStatus: number;
}

export type NodeState =
  | 'new'
  | 'running'
  | 'unhealthy'
  | 'decommissioned'
  | 'lost'
  | 'rebooted'
  | 'decommissioning'
  | 'shutdown';

export interface NodeReport {
  node: string;
  host: string;
  httpAddress: string;
  rack: string;
  used: Resource;
  capability: Resource;
  state: NodeState;
  labels: string[];
}

/** One row of the RM's ask table, whose key is `priority`, `askId` and `resourceName`. */
export interface Ask {
  priority: number;
  askId: number;
  /** A host, a rack, or `*`. */
  resourceName: string;
  resource: Resource;
  count: number;
  relax: boolean;
  /** Left out, the queue's default applies. Empty means the nodes without a label. */
  label?: string;
}

export interface NmToken {
  node: string;
  token: Token;
}

export type AppState =
  'new' | 'new-saving' | 'submitted' | 'accepted' | 'running' | 'finished' | 'failed' | 'killed';

export type FinalStatus = 'undefined' | 'succeeded' | 'failed' | 'killed' | 'ended';

export interface AppReport {
  id: string;
  user: string;
  queue: string;
  name: string;
  state: AppState;
  finalStatus: FinalStatus;
  diagnostics: string;
  progress: number;
  tags: string[];
  unmanaged: boolean;
  /** Its master's among them. */
  containers: number;
  /** The number of YARN's current attempt, or 0 before the first. */
  attempt: number;
  /** The AMRM token. The RM shows it only to the app's user, and only until `register`. */
  token?: Token;
}

export interface AttemptReport {
  /** `launched` lasts until `register`, and comes again when the RM restarts. */
  state: 'waiting' | 'launched' | 'running' | 'over';
  diagnostics: string;
  /** The master's, once it has been granted. */
  container?: string;
}

export type ContainerReport = Pick<Container, 'id' | 'node' | 'host' | 'httpAddress'>;

/** The NodeManager pastes `command` and `environment` into a shell script unescaped. */
export interface Launch {
  command: string[];
  environment: Record<string, string>;
  /** A file in Hadoop's credentials format. */
  tokens?: Buffer;
  /** How often the NM starts it again, in the same folder, after a non-zero exit. */
  retries?: number;
}

export interface Allocation {
  responseId: number;
  allocated: Container[];
  completed: ContainerStatus[];
  headroom?: Resource;
  updatedNodes: NodeReport[];
  nodeCount: number;
  nmTokens: NmToken[];
  amrmToken?: Token;
  /** Containers of earlier attempts, of which a restarted RM heard only after `register`. */
  latecomers: string[];
  /** Containers that the scheduler wants back, and will kill unless they end by themselves. */
  wantedBack: string[];
  /** A copy of the reply to another master's call with the same id. Ours was not applied. */
  foreign: boolean;
}

export type Signal = 'term' | 'kill';
