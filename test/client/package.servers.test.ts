// The package as a consumer gets it: by its name, from the build.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { box, SLEEPER } from '../functions/node/workers.ts';
import { ROOT } from '../support/bin.ts';

const CONSUMER = `
import { type Controller, type Ending, Herdwick, Problem, WaitError } from 'herdwick/client';

const [url, token] = [URL_AND_TOKEN];
const herdwick = new Herdwick({ url, token });
const app: Controller = await herdwick.start({ name: 'app', roles: { web: { command: COMMAND } } });
const refusal = await app.flex({ wbe: 1 }).catch((error) => error instanceof Problem && error.kind);
const late = await app.ended({ timeoutMs: 0 }).catch((error) => error instanceof WaitError && error.kind);
const ready: number | undefined = (await app.status()).roles.web?.ready;
const ending: Ending = await app.kill();
console.log(refusal, late, ready, ending.state);

// Were the types \`any\`, these would be no errors.
export async function mistakes() {
  // @ts-expect-error
  await app.setLogLevels({ root: 'loud' });
  // @ts-expect-error
  (await app.status()).roles.web?.reddy;
  // @ts-expect-error
  await herdwick.start({ name: 'app' });
  // @ts-expect-error
  await import('herdwick/dist/types/lib/client/transport.js');
}
`;

function install() {
  const home = join(box.dir, 'node_modules/herdwick');
  mkdirSync(home, { recursive: true });
  for (const path of ['package.json', 'dist/client.js', 'dist/types']) {
    cpSync(join(ROOT, path), join(home, path), { recursive: true });
  }
  symlinkSync(join(ROOT, 'node_modules/zod'), join(box.dir, 'node_modules/zod'));
}

function node(...args) {
  const { status, stdout, stderr } = spawnSync(process.execPath, args, {
    cwd: box.dir,
    encoding: 'utf8',
  });
  return { status, output: stdout + stderr };
}

it('a consumer type-checks under NodeNext with no types from Node, and runs', async () => {
  await box.serve();
  install();
  const settings = [box.env.HERDWICK_URL, box.env.HERDWICK_TOKEN].map((text) =>
    JSON.stringify(text),
  );
  box.file(
    'use.mts',
    CONSUMER.replace('URL_AND_TOKEN', settings.join()).replace('COMMAND', () =>
      JSON.stringify(SLEEPER),
    ),
  );
  const compilerOptions = {
    module: 'NodeNext',
    target: 'ES2022',
    strict: true,
    types: [],
    skipDefaultLibCheck: true,
  };
  box.file('tsconfig.json', JSON.stringify({ compilerOptions, files: ['use.mts'] }));

  expect(node(join(ROOT, 'node_modules/typescript/bin/tsc'))).toEqual({ status: 0, output: '' });
  expect(node('use.mjs')).toEqual({ status: 0, output: 'invalid-change timed-out 1 killed\n' });
});

it('the client imports nothing of Node', () => {
  const imports = readFileSync(join(ROOT, 'dist/client.js'), 'utf8').match(
    /(?<=^import .*")[^"]+(?=";$)/gm,
  );
  expect([...new Set(imports)]).toEqual(['zod']);
});
