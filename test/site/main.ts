// npm run site -- [--short] [--seed N] [--plant]
import { spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { endGroup } from '../clusters/tether.ts';
import { FORMS } from './forms.ts';
import { spawnIsolated } from './isolation.ts';
import { installPrograms, SITE } from './site.ts';

const USAGE = 'Usage: npm run site -- [--short] [--seed N] [--plant]';

function refuse(...lines: string[]): never {
  console.error(lines.join('\n'));
  process.exit(2);
}

function readFlags() {
  try {
    const flag = { type: 'boolean', default: false } as const;
    const { values } = parseArgs({
      options: { short: flag, plant: flag, seed: { type: 'string' } },
    });
    const seed = Number(values.seed ?? randomInt(2 ** 31));
    if (!Number.isInteger(seed)) throw new Error('The seed must be a whole number.');
    return { ...values, seed };
  } catch (error) {
    refuse(error.message, USAGE);
  }
}

const { short, seed, plant } = readFlags();
const lacks = ({ probe: [program, ...args] }) => spawnSync(program, args).status !== 0;
const missing = SITE.filter(lacks).map(({ name }) => name);
if (missing.length > 0) refuse(`A site needs ${missing.join(' and ')}.`);

const form = short ? 'short' : 'whole';
const dir = realpathSync(mkdtempSync(join(tmpdir(), 'herdwick-site-')));
// PostgreSQL runs as nobody.
chmodSync(dir, 0o755);
await installPrograms(dir, { say: console.log });
console.log(`The ${form} site, with seed ${seed}. Its journal and logs are in ${dir}.`);

const settings = JSON.stringify({ dir, form, seed, plant });
const site = spawnIsolated(join(import.meta.dirname, 'inside.ts'), [settings], 1);
const { limitMs } = FORMS[form];
const [code] = await once(site, 'exit', { signal: AbortSignal.timeout(limitMs) }).catch(() => {
  console.log(`VIOLATION: The run did not end within ${limitMs / 60_000} minutes.`);
  return [1];
});
await endGroup(site);

if (code === 0) {
  rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  console.log('No violation, so the folder was deleted.');
} else {
  const flags = [short && '--short', `--seed ${seed}`, plant && '--plant'].filter(Boolean);
  console.log(`The same faults again: npm run site -- ${flags.join(' ')}`);
  process.exitCode = 1;
}
