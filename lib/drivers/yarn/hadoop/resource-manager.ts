import type { Channel } from './channel.ts';
import { RemoteError } from './errors.ts';
import { formatAppId, parseAppId, type WireAppId } from './ids.ts';
import type { AppReport, NodeReport, NodeState, Resource, Signal } from './records.ts';
import * as wire from './wire.ts';

export interface Submission {
  id: string;
  name: string;
  queue?: string;
  type: string;
  tags: string[];
}

/** The RM's port for clients, which takes our word for who we are. */
export class ResourceManager {
  constructor(private readonly channel: Channel) {}

  getNewApplication(): Promise<{ id: string; maximum: Resource }> {
    return this.channel.call(
      'getNewApplication',
      {},
      (reply: { id: WireAppId; maximum: wire.WireResource }) => ({
        id: formatAppId(reply.id),
        maximum: wire.readResource(reply.maximum),
      }),
    );
  }

  /** For an unmanaged master that may register more than once. A repeat does nothing. */
  async submitApplication({ id, ...named }: Submission): Promise<void> {
    if (named.queue !== undefined) checkQueueName(named.queue);
    const submission = {
      ...named,
      id: parseAppId(id),
      unmanaged: true,
      keepContainers: true,
      // Neither means anything here, but the RM fails without them.
      priority: { value: 0 },
      master: {},
    };
    await this.channel.call('submitApplication', { submission }, () => {});
  }

  async getApplicationReport(id: string): Promise<AppReport> {
    return this.channel.call(
      'getApplicationReport',
      { id: parseAppId(id) },
      (reply: { report: wire.WireAppReport }) => wire.readAppReport(reply.report),
    );
  }

  /** Returns before the report shows the end. */
  async forceKillApplication(id: string, diagnostics: string): Promise<void> {
    await this.channel.call('forceKillApplication', { id: parseAppId(id), diagnostics }, () => {});
  }

  /** With no states, all nodes. */
  getClusterNodes(states: NodeState[] = []): Promise<NodeReport[]> {
    return this.channel.call(
      'getClusterNodes',
      { states: states.map(wire.writeNodeState) },
      (reply: { nodes: wire.WireNodeReport[] }) => reply.nodes.map(wire.readNodeReport),
    );
  }

  /** The signal travels with the node's next heartbeat. */
  async signalToContainer(id: string, signal: Signal): Promise<void> {
    await this.channel.call('signalToContainer', wire.writeSignal(id, signal), () => {});
  }
}

/**
 * An RM with the Fair Scheduler stores an application before it makes its queue. If that fails the
 * RM exits, and exits again at each start until its state store is repaired. No client can tell
 * which scheduler it talks to, so such a name is never sent.
 */
function checkQueueName(queue: string): void {
  const fault = findFault(queue);
  if (!fault) return;
  // As a refusal, since callers must not try again.
  throw new RemoteError(
    'InvalidQueueNameException',
    `The queue name ${JSON.stringify(queue)} ${fault}. Herdwick did not send it, because such a ` +
      'name can crash a ResourceManager.',
  );
}

function findFault(queue: string): string | undefined {
  const parts = queue.split('.');
  if (parts.includes('')) return 'has an empty part';
  // Java's idea of white space takes in some control characters.
  if (parts.some((part) => /^[\s\p{Cc}]|[\s\p{Cc}]$/u.test(part))) {
    return 'has a part that starts or ends with white space';
  }
  // The RM names a queue's metrics "q0=root,q1=a,q2=b", so "a,q2=b" clashes with "a.b".
  return /,\w+=/.test(queue) ? 'holds a comma followed by "name="' : undefined;
}
