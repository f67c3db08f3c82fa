// The calls of an application master to the RM's scheduler: register, allocate and finish.
import { randomInt } from 'node:crypto';
import type { Channel } from './channel.ts';
import { formatContainerId, parseContainerId } from './ids.ts';
import type { Allocation, Ask, Container, FinalStatus } from './records.ts';
import type { NmToken, Resource, Token } from './records.ts';
import * as wire from './wire.ts';

const CPU_TYPE = 1;
const NO_PORT = -1;
const NO_CONTAINER = parseContainerId('container_0_0_0_0');

/** What the RM tells a master about its queue when it registers. */
export interface Admission {
  /** The most that one container may have in this queue. */
  maximum: Resource;
  queue: string;
  /** Whether the scheduler looks at vcores. */
  countsVcores: boolean;
}

/** The whole reply to `register`. `live` has the containers that earlier masters left running. */
export interface Registration extends Admission {
  live: Container[];
  nmTokens: NmToken[];
}

/** What one heartbeat sends. */
export interface AllocateRequest {
  responseId: number;
  /** The application's progress, from 0 to 1. */
  progress: number;
  asks: Ask[];
  release: string[];
  blacklist: { add: string[]; remove: string[] };
}

interface RegisterReply {
  maximum: wire.WireResource;
  queue: string;
  live: wire.WireContainer[];
  nmTokens: wire.WireNmToken[];
  scheduledTypes: number[];
}

type Contract = { containers: { id: wire.WireContainer['id'] | null }[] } | null;

interface AllocateReply {
  responseId: number;
  allocated: wire.WireContainer[];
  completed: wire.WireStatus[];
  headroom: wire.WireResource | null;
  updatedNodes: wire.WireNodeReport[];
  nodeCount: number;
  nmTokens: wire.WireNmToken[];
  amrmToken: Token | null;
  latecomers: wire.WireContainer[];
  preemption: { strict: Contract; negotiable: Contract } | null;
  refusals: { update: { version: number } | null }[];
}

/** The RM's scheduler port, as the master of the one application that the token names. */
export class Master {
  readonly #channel: Channel;
  /**
   * Tells our replies from a rival master's. The RM cannot tell two users of one token apart, and
   * answers a repeated response id with its last reply, whoever that was for. But it quotes any
   * update that it refuses, so each call asks to update no container, with a number that is ours.
   */
  readonly #mark = { version: randomInt(2 ** 31), id: NO_CONTAINER, type: 0 };
  #token: Token;

  constructor(token: Token, open: (token: () => Token) => Channel) {
    this.#token = token;
    this.#channel = open(() => this.#token);
  }

  /** Registers as the master, which has to come before any other call. */
  register(request: { host: string; trackingUrl: string }): Promise<Registration> {
    return this.#channel.call(
      'registerApplicationMaster',
      { ...request, port: NO_PORT },
      (reply: RegisterReply) => ({
        maximum: wire.readResource(reply.maximum),
        queue: reply.queue,
        live: reply.live.map(wire.readContainer),
        nmTokens: reply.nmTokens.map(wire.readNmToken),
        countsVcores: reply.scheduledTypes.includes(CPU_TYPE),
      }),
    );
  }

  /** Makes one heartbeat, which sends asks and releases, and returns grants and endings. */
  async allocate({ asks, release, ...request }: AllocateRequest): Promise<Allocation> {
    return this.#channel.call(
      'allocate',
      {
        ...request,
        asks: asks.map(wire.writeAsk),
        release: release.map(parseContainerId),
        updates: [this.#mark],
      },
      (reply: AllocateReply) => ({
        responseId: reply.responseId,
        allocated: reply.allocated.map(wire.readContainer),
        completed: reply.completed.map(wire.readStatus),
        ...(reply.headroom && { headroom: wire.readResource(reply.headroom) }),
        updatedNodes: reply.updatedNodes.map(wire.readNodeReport),
        nodeCount: reply.nodeCount,
        nmTokens: reply.nmTokens.map(wire.readNmToken),
        ...(reply.amrmToken && { amrmToken: reply.amrmToken }),
        latecomers: reply.latecomers.map((each) => wire.readContainer(each).id),
        wantedBack: [reply.preemption?.strict, reply.preemption?.negotiable]
          .flatMap((contract) => contract?.containers ?? [])
          .flatMap(({ id }) => (id ? formatContainerId(id) : [])),
        foreign: reply.refusals.some(({ update }) => update?.version !== this.#mark.version),
      }),
    );
  }

  /** Ends the application. False means that the RM wants to be asked again. */
  finish(request: {
    status: FinalStatus;
    diagnostics: string;
    trackingUrl: string;
  }): Promise<boolean> {
    return this.#channel.call(
      'finishApplicationMaster',
      { ...request, status: wire.writeFinalStatus(request.status) },
      (reply: { unregistered: boolean }) => reply.unregistered,
    );
  }

  /** Replaces the token. The next call reconnects with it. */
  useToken(token: Token): void {
    this.#token = token;
  }

  close(): void {
    this.#channel.close();
  }
}
