// `herdwick/worker`. docs/guides/worker.md is its manual.

export { ClaimError } from '../zookeeper/runtime/outcomes.ts';
export { Worker } from './worker.ts';

export type { Message } from '../protocol/messages.ts';
export type { ReadyEndpoint } from '../protocol/registry.ts';
export type { Emptied, EndpointChange } from '../zookeeper/runtime/outcomes.ts';
export type { MessageHandler } from './inbox.ts';
export type { Progress } from './progress.ts';
export type { LogLevels } from './settings.ts';
export type { TokensHandler } from './token-file.ts';
export type { ListenOptions, Membership, Peer, Registration, WorkerOptions } from './worker.ts';
