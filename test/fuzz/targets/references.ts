// `${…}` in its two stages: peers' ports in the functions, then variables in a container's bash.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { templateTools } from '../../../lib/drivers/kit/shipping/template.ts';
import { MAX_INSTANCES, MAX_TEXT_LENGTH } from '../../../lib/spec/schema/limits.ts';
import { parseSpec } from '../../../lib/spec/schema/parse.ts';
import { expandRole, referencesOf } from '../../../lib/spec/schema/references.ts';
import { SpecError } from '../../../lib/spec/spec-error.ts';
import { textMutator } from '../mutate/text.ts';
import type { Target } from '../target.ts';

const PLACES = [
  (text) => ({ command: text }),
  (text) => ({ command: ['run', text] }),
  (text) => ({ env: { A: text } }),
  (text) => ({ files: { a: { text, template: true } } }),
];

const mutateText = textMutator(['${db.sql}', '${db-', '-1', '.sql}', 'db', '$$'], MAX_TEXT_LENGTH);
const filling = (piece: string) => piece.repeat(MAX_TEXT_LENGTH / piece.length - 4);

export const references: Target<{ place: number; text: string }> = {
  seeds: PLACES.map((_, place) => ({ place, text: 'a ${db-1.sql},${db.sql} $${db.sql} ${HOME}' })),
  hostile: {
    'unclosed references': () => ({ place: 2, text: filling('${a.') }),
    'a peer of many indexes': () => ({ place: 2, text: `\${${filling('-1')}x.sql}` }),
    'inherited names': () => ({ place: 0, text: '${__proto__.length} ${constructor-0.name}' }),
  },
  mutate: ({ place, text }, random) => ({ place, text: mutateText(text, random) }),
  read({ place, text }) {
    const db = { command: 'db', instances: 2, ports: ['sql'] };
    const spec = parseSpec({
      name: 'a',
      roles: { db, web: { command: 'a', ...PLACES[place](text) } },
    });
    for (const { role, index = 0, port } of referencesOf(spec, 'web')) {
      assert(role === 'db' && port === 'sql' && index < MAX_INSTANCES, 'no such peer can exist');
    }
    expandRole(spec, 'web', () => 'host:1');
  },
  refuses: (error) => error instanceof SpecError,
  inputsPerRound: 200,
};

/** Values that would show if they were read a second time. */
const VARIABLES = { A: '${B}', B: "it's $(false) \\ *\n", EMPTY: '' };
/** bash is a process of its own, which the harness's caps do not reach. */
const LIMITS = 'ulimit -t 5 -v 262144';
const MAX_TEMPLATE_LENGTH = 8192;

const filled = (text: string) =>
  text.replace(/\$\$\{|\$\{(A|B|EMPTY)\}/g, (_, name) => (name ? VARIABLES[name] : '${'));

export const template: Target<string> = {
  seeds: ['a=${A} b=${B}${EMPTY}\n$${A} $$ ${HOME} $A ${A'],
  hostile: { dollars: () => `${'$'.repeat(MAX_TEMPLATE_LENGTH)}{A}` },
  mutate: textMutator(['${A}', '${B}', '$', '$$', '{A}', '${*}', '$(false)'], MAX_TEMPLATE_LENGTH),
  read(text) {
    // One with a NUL is refused before this step.
    const input = Buffer.from(text.replaceAll('\0', ''));
    const script = `${LIMITS}; ${templateTools(VARIABLES)}\nhw_substitute`;
    const env = { PATH: process.env.PATH, HOME: '/nowhere' };
    const { status, signal, stdout } = spawnSync('bash', ['--norc', '-c', script], { input, env });
    assert.equal(signal ?? status, 0);
    assert.equal(stdout.toString(), filled(input.toString()));
  },
  refuses: () => false,
  inputsPerRound: 15,
};
