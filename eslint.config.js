import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';
import { cycles } from './infra/lint/cycles.js';
import { layers } from './infra/lint/layers.js';

const TYPED_RULES = {
  '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
  '@typescript-eslint/no-floating-promises': 'error',
};

const NODE_GLOBALS = ['process', 'Buffer', 'setImmediate'];

/** A loop over an index of a draft, which nothing would stop once the commit is full. */
const BARE_LOOP =
  "ForOfStatement > CallExpression.right[callee.object.name='draft'][callee.property.name=/^(members|keys|entries)$/]";
const BUDGET = "Keep to the commit's budget with the methods of lib/state/model/draft.ts.";

/** The ways in which code can read the time, wait or draw lots without a `Clock`. */
const OWN_TIME = [
  "MemberExpression[object.name='Date'][property.name='now']",
  "NewExpression[callee.name='Date'][arguments.length=0]",
  "MemberExpression[object.name='performance']",
  "MemberExpression[object.name='AbortSignal'][property.name='timeout']",
  "MemberExpression[object.name='Math'][property.name='random']",
  'CallExpression[callee.name=/^set(Timeout|Interval)$/]',
  'ImportSpecifier[imported.name=/^(setTimeout|setInterval)$/]',
];
const banTime = (selectors) => [
  'error',
  ...selectors.map((selector) => ({
    selector,
    message: 'Use the clock that the driver was given.',
  })),
];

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
    plugins: { herdwick: { rules: { cycles, layers } } },
    rules: { 'herdwick/cycles': 'error', 'herdwick/layers': 'error', ...TYPED_RULES },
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
      'no-restricted-properties': [
        'error',
        { object: 'Math', property: 'random' },
        { object: 'draft', property: 'full', message: BUDGET },
      ],
      'no-restricted-syntax': [
        'error',
        'AwaitExpression',
        { selector: BARE_LOOP, message: BUDGET },
      ],
    },
  },
  {
    files: ['lib/state/{queries,views}/**'],
    rules: {
      'no-restricted-imports': [
        'error',
        {
          patterns: [
            { group: ['node:*'] },
            { group: ['**/draft.ts'], message: 'Queries and views only read. Take a State.' },
          ],
        },
      ],
    },
  },
  {
    // A driver keeps time by the one clock that it is given.
    files: ['lib/drivers/**/*.ts'],
    rules: {
      'no-restricted-syntax': banTime([
        ...OWN_TIME,
        "ImportSpecifier[imported.name='systemClock']",
      ]),
    },
  },
  {
    // Only the file that opens a driver may name the default clock.
    files: ['lib/drivers/*/*-driver.ts'],
    rules: { 'no-restricted-syntax': banTime(OWN_TIME) },
  },
);
