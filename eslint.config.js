import { dirname, relative, resolve } from 'node:path';
import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';

/** Each layer and the layers it may import. It may import theirs too. */
const LAYERS = {
  'lib/base': [],
  'lib/spec': [],
  'lib/protocol': ['lib/base', 'lib/spec'],
  'lib/state': ['lib/protocol'],
  'lib/store': ['lib/state'],
  'lib/client': ['lib/protocol'],
  'lib/drivers': ['lib/protocol'],
  'lib/zookeeper': ['lib/protocol'],
  'lib/worker': ['lib/zookeeper'],
  'lib/sidecar': ['lib/drivers', 'lib/zookeeper'],
  'lib/cli': ['lib/client'],
  'lib/dashboard': ['lib/client'],
  bin: ['functions', 'lib/sidecar', 'lib/cli'],
  functions: ['lib/store'],
};

const layerOf = (path) =>
  Object.keys(LAYERS).find((layer) => relative(import.meta.dirname, path).startsWith(`${layer}/`));
const reach = (layer) => [layer, ...(LAYERS[layer] ?? []).flatMap(reach)];

const layers = {
  create(context) {
    const from = layerOf(context.filename);
    const check = ({ source }) => {
      if (!source?.value?.startsWith('.') || source.value.endsWith('/package.json')) return;
      const to = layerOf(resolve(dirname(context.filename), source.value));
      if (to && reach(from).includes(to)) return;
      const message = `${from ?? 'A file outside the layers'} may not import ${to ?? source.value}.`;
      context.report({ node: source, message });
    };
    return {
      ImportDeclaration: check,
      ImportExpression: check,
      ExportAllDeclaration: check,
      ExportNamedDeclaration: check,
    };
  },
};

const TYPED_RULES = {
  '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
  '@typescript-eslint/no-floating-promises': 'error',
};

const NODE_GLOBALS = ['process', 'Buffer', 'setImmediate'];

export default ts.config(
  { ignores: ['dist', '.cache', '**/.wrangler', '**/*.built.js'] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }] },
  },
  {
    files: ['lib/**/*.{ts,tsx}', '{bin,functions}/**/*.ts'],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { herdwick: { rules: { layers } } },
    rules: { 'herdwick/layers': 'error', ...TYPED_RULES },
  },
  {
    // These also run on Workers, so they keep to Web APIs.
    files: ['lib/{base,spec,protocol,state,store,client}/**', 'functions/**'],
    ignores: ['lib/store/backends/{embedded,postgres}/**'],
    rules: {
      'no-restricted-imports': ['error', { patterns: ['node:*'] }],
      'no-restricted-globals': ['error', ...NODE_GLOBALS],
    },
  },
  {
    // The core has no I/O, clock or randomness, so that any decision can be replayed.
    files: ['lib/state/**'],
    rules: {
      'no-restricted-globals': [
        'error',
        ...NODE_GLOBALS,
        ...['Date', 'performance', 'crypto', 'fetch', 'console', 'setTimeout', 'Promise'],
      ],
      'no-restricted-properties': ['error', { object: 'Math', property: 'random' }],
      'no-restricted-syntax': ['error', 'AwaitExpression'],
    },
  },
);
