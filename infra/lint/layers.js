// The lint rule that keeps each part of the source from importing those above it.
import { dirname, join, relative, resolve } from 'node:path';

const ROOT = join(import.meta.dirname, '../..');

/**
 * Each layer, and the layers that it may import. It may import theirs too. A path belongs to the
 * first layer that it is in, so an inner folder is listed before the one around it.
 */
const LAYERS = {
  'lib/base': [],
  'lib/spec': [],
  'lib/protocol': ['lib/base', 'lib/spec'],
  'lib/state/model': ['lib/protocol'],
  'lib/state/queries': ['lib/state/model'],
  'lib/state/views': ['lib/state/queries'],
  'lib/state/actions': ['lib/state/views'],
  'lib/state/review': ['lib/state/actions'],
  'lib/state/steps': ['lib/state/review'],
  'lib/state': ['lib/state/steps'],
  // These two need Node, so nothing that runs on Workers may import them.
  'lib/store/backends/embedded': ['lib/store'],
  'lib/store/backends/postgres': ['lib/store/backends/embedded'],
  'lib/store': ['lib/state'],
  'lib/client': ['lib/protocol'],
  'lib/drivers/kit': ['lib/protocol'],
  'lib/drivers/supervisor': ['lib/drivers/kit'],
  'lib/drivers': ['lib/drivers/supervisor'],
  'lib/zookeeper': ['lib/protocol'],
  'lib/worker': ['lib/zookeeper'],
  'lib/sidecar': ['lib/drivers', 'lib/zookeeper'],
  'lib/cli': ['lib/client'],
  'lib/dashboard': ['lib/client'],
  functions: ['lib/store'],
  bin: ['functions', 'lib/store/backends/postgres', 'lib/sidecar', 'lib/cli'],
};

const layerOf = (path) =>
  Object.keys(LAYERS).find((layer) => relative(ROOT, path).startsWith(`${layer}/`));
const reach = (layer) => [layer, ...(LAYERS[layer] ?? []).flatMap(reach)];

/** Says what is wrong with an import from one layer into another, if anything is. */
function objection(from, to) {
  if (!reach(from).includes(to)) return `${from} may not import ${to}.`;
  if (to.startsWith('lib/state/') && !from.startsWith('lib/state')) {
    return `${from} may use the core only through lib/state/index.ts.`;
  }
}

/** Calls `visit` with the literal and the path of each import of one of the project's own modules. */
export function onImports(context, visit) {
  const check = ({ source }) => {
    if (!source?.value?.startsWith('.') || source.value.endsWith('/package.json')) return;
    visit(source, resolve(dirname(context.filename), source.value));
  };
  return {
    ImportDeclaration: check,
    ImportExpression: check,
    ExportAllDeclaration: check,
    ExportNamedDeclaration: check,
  };
}

export const layers = {
  create(context) {
    const from = layerOf(context.filename) ?? 'A file outside the layers';
    return onImports(context, (node, path) => {
      const message = objection(from, layerOf(path) ?? node.value);
      if (message) context.report({ node, message });
    });
  },
};
