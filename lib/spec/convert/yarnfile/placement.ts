// Converts a component's `placement_policy`.
import { quote } from '../../wording.ts';
import type { Sketch } from '../sketch.ts';
import type { Field } from '../field.ts';

const CARDINALITY = 'cardinality is not supported. Remove it.';

const LOST = {
  node_attributes: 'node attributes are not supported. Use one of "node_partitions" instead.',
  min_cardinality: CARDINALITY,
  max_cardinality: CARDINALITY,
};

/**
 * Returns a role's `placement`. Only one partition, and one instance to a host, can be carried
 * over.
 */
export function convertPlacement(policy: Field, component: string): Sketch {
  policy.expectKeys(['constraints']);
  let spread = false;
  let label: Field | undefined;
  for (const constraint of policy.get('constraints').items()) {
    constraint.expectKeys(['name', 'type', 'scope', 'target_tags', 'node_partitions'], LOST);
    const partitions = constraint.get('node_partitions');
    const [partition, ...others] = partitions.items();
    if (others.length > 0 || (partition && label && partition.text !== label.text)) {
      partitions.lose('a role can have only one partition. Keep one.');
    } else if (partition?.used) label = partition;

    const tags = constraint.get('target_tags').items();
    // Without tags, a constraint only chooses nodes.
    if (tags.length === 0 && (partition || constraint.get('node_attributes').used)) continue;
    const onePerHost =
      constraint.get('type').constant === 'ANTI_AFFINITY' &&
      constraint.get('scope').constant === 'NODE' &&
      tags.length > 0 &&
      tags.every((tag) => tag.text === component);
    if (onePerHost) spread = true;
    else {
      constraint.lose(
        `only ANTI_AFFINITY with scope NODE and target_tags [${quote(component)}] is supported. Change or remove it.`,
      );
    }
  }
  // YARN Services keeps no host history, so a replacement never waits for its old host.
  return { policy: 'anywhere', spread: spread || undefined, label };
}
