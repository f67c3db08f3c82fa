// `npm run bench [-- NAME... --json]`. docs/performance.md gives the method and the figures.
import { parseArgs } from 'node:util';
import { idle } from './idle.ts';
import { launch } from './launch.ts';
import { webhook } from './webhook.ts';

process.env.AWS_EC2_METADATA_DISABLED = 'true';
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

const BENCHMARKS = { launch, webhook, idle };
const { values, positionals } = parseArgs({
  options: { json: { type: 'boolean' } },
  allowPositionals: true,
});
const rounded = (_, value) => (typeof value === 'number' ? Number(value.toFixed(2)) : value);

const results = {};
for (const name of positionals.length > 0 ? positionals : Object.keys(BENCHMARKS)) {
  if (!BENCHMARKS[name])
    throw new Error(`The benchmarks are ${Object.keys(BENCHMARKS).join(', ')}.`);
  const { details, figures } = await BENCHMARKS[name]();
  const rows = figures.map(([what, measured, atMost]) => ({
    what,
    measured,
    atMost,
    met: measured <= atMost,
  }));
  results[name] = { figures: rows, details };
  if (values.json) continue;
  for (const { what, measured, atMost, met } of rows) {
    console.log(`${met ? 'met   ' : 'MISSED'} ${what}: ${measured.toFixed(2)} (at most ${atMost})`);
  }
  console.log(`       ${JSON.stringify(details, rounded)}\n`);
}
if (values.json) console.log(JSON.stringify(results, rounded, 2));
