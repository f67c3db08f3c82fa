import type { Channel } from './channel.ts';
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
