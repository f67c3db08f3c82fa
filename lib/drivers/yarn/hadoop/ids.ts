// YARN's ids, between the wire and the text that its web pages and CLI show.

/**
 * An application's id. 64-bit fields are decimal strings, because a container's can exceed 2^53.
 */
export interface WireAppId {
  id: number;
  clusterTimestamp: string;
}

/** The id of one of YARN's attempts at an application. */
export interface WireAttemptId {
  app: WireAppId;
  attempt: number;
}

/** A container's id, which includes the attempt that it was granted to. */
export interface WireContainerId {
  attempt: WireAttemptId;
  id: string;
}

/** An NM's id, which is the address of its RPC port. */
export interface WireNodeId {
  host: string;
  port: number;
}

/** The low bits of a container's number count containers, and the rest count the RM's restarts. */
const SEQUENCE_BITS = 40n;

const pad = (value: number | bigint, width: number): string => String(value).padStart(width, '0');

/** Writes an id such as `application_1700000000000_0007`. */
export function formatAppId({ id, clusterTimestamp }: WireAppId): string {
  return `application_${clusterTimestamp}_${pad(id, 4)}`;
}

/** Reads an application's id, or throws. */
export function parseAppId(text: string): WireAppId {
  const [, clusterTimestamp, id] = /^application_(\d+)_(\d+)$/.exec(text) ?? [];
  if (!clusterTimestamp) throw new Error(`"${text}" is not a YARN application id.`);
  return { id: Number(id), clusterTimestamp };
}

/** Writes an id such as `container_e01_1700000000000_0007_01_000002`. */
export function formatContainerId({ attempt: { app, attempt }, id }: WireContainerId): string {
  const bits = BigInt.asUintN(64, BigInt(id));
  const epoch = bits >> SEQUENCE_BITS;
  return [
    epoch > 0n ? `container_e${pad(epoch, 2)}` : 'container',
    app.clusterTimestamp,
    pad(app.id, 4),
    pad(attempt, 2),
    pad(bits - (epoch << SEQUENCE_BITS), 6),
  ].join('_');
}

/** Reads a container's id, or throws. */
export function parseContainerId(text: string): WireContainerId {
  const [, epoch = 0, clusterTimestamp, app, attempt, sequence] =
    /^container_(?:e(\d+)_)?(\d+)_(\d+)_(\d+)_(\d+)$/.exec(text) ?? [];
  if (!clusterTimestamp || !sequence) throw new Error(`"${text}" is not a YARN container id.`);
  return {
    attempt: { app: { id: Number(app), clusterTimestamp }, attempt: Number(attempt) },
    id: String(BigInt.asIntN(64, (BigInt(epoch) << SEQUENCE_BITS) + BigInt(sequence))),
  };
}

/** Writes a node's id as `host:port`. */
export function formatNodeId({ host, port }: WireNodeId): string {
  return `${host}:${port}`;
}

/** Reads a node's id, or throws. */
export function parseNodeId(text: string): WireNodeId {
  const [, host, port] = /^\[?(.+?)\]?:(\d+)$/.exec(text) ?? [];
  if (!host || Number(port) > 65_535) throw new Error(`"${text}" is not a YARN node id.`);
  return { host, port: Number(port) };
}

/** Returns the id of a container's application. */
export function applicationOf(container: string): string {
  return container.replace(/^container_(?:e\d+_)?(\d+_\d+)_.*/, 'application_$1');
}
