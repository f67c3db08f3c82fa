import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { serverOf } from '../../bin/local-servers.ts';
import { TRUE_WEIGHTS } from '../../examples/parameter-server/model.js';
import { Herdwick } from '../../lib/client/index.ts';
import { ROOT, Sandbox, TOKEN, until } from '../support/bin.ts';
import { describeWith } from '../support/prerequisite.ts';
import { ZOOKEEPER } from '../support/zookeeper.ts';
import { onZooKeeper } from './on-zookeeper.ts';

const EXAMPLE = join(ROOT, 'examples/parameter-server');
const HELD_AT = 20;

/** Puts a `node` into the folder that holds trainers until `open` is called. */
function gateIn(dir) {
  const gate = join(dir, 'gate');
  const preload = join(import.meta.dirname, 'held-training.js');
  const script = `#!/bin/sh
GATE='${gate}' HELD_AT=${HELD_AT} exec '${process.execPath}' --import '${preload}' "$@"
`;
  writeFileSync(join(dir, 'node'), script, { mode: 0o755 });
  return { PATH: `${dir}:${process.env.PATH}`, open: () => writeFileSync(gate, '') };
}

describeWith(ZOOKEEPER, 'examples/parameter-server', () => {
  const suite = onZooKeeper();

  test('it is steered, loses a worker, finds the weights, and its servers exit', async () => {
    const sandbox = new Sandbox();
    onTestFinished(() => sandbox.close());
    const data = join(sandbox.dir, 'data');
    const flags = ['--zookeeper', suite.zookeeper.connect, '--data', data];
    const gate = gateIn(sandbox.dir);
    const run = sandbox.start(['run', join(EXAMPLE, 'job.yaml'), ...flags], {
      PATH: gate.PATH,
      HERDWICK_TOKEN: TOKEN,
      HERDWICK_ZOOKEEPER_AUTH: 'sidecar:a-password-for-tests',
    });
    const { url } = await until('the server', () => serverOf(data));
    const herdwick = new Herdwick({ url, token: TOKEN });
    // The client would wait for a server that has gone.
    const gone = run.ended.then(({ stderr }) => expect.fail(`It ended too soon: ${stderr}`));
    const attached = until('the app', () => herdwick.attach('regression').catch(() => {}));
    const job = await Promise.race([attached, gone]);
    const live = async () => (await job.ranks()).filter((rank) => rank.live);
    await expect.poll(live).toHaveLength(3);
    const containers = join(data, 'driver/containers');
    const output = () =>
      readdirSync(containers)
        .map((id) => readFileSync(join(containers, id, 'stdout'), 'utf8'))
        .join('');
    await expect.poll(() => output().match(/The trainer is held/g)).toHaveLength(3);

    const env = { HERDWICK_URL: url, HERDWICK_TOKEN: TOKEN };
    const control = await promisify(execFile)(process.execPath, [join(EXAMPLE, 'control.js')], {
      env,
    });
    expect(control.stdout.match(/^worker-\d \{ rank: \d/gm), control.stdout).toHaveLength(3);
    expect(control.stdout).toMatch(/Rank 2 is worker-\d/);
    process.kill((await live())[1].pid, 'SIGKILL');
    gate.open();

    const { code, stderr } = await run.ended;
    expect(code, stderr).toBe(0);
    expect(output()).toContain(`Rank 1, attempt 2, starts at step ${HELD_AT}.`);
    expect(output().match(/3 finished and 0 crashed/g)).toHaveLength(2);
    for (const [i, weight] of TRUE_WEIGHTS.entries()) {
      expect(output()).toContain(`Weight ${i} is ${weight.toFixed(1)}.`);
    }
  });
});
