import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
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

describeWith(ZOOKEEPER, 'examples/parameter-server', () => {
  const suite = onZooKeeper();

  test('it is steered, loses a worker, finds the weights, and its servers exit', async () => {
    const sandbox = new Sandbox();
    onTestFinished(() => sandbox.close());
    const data = join(sandbox.dir, 'data');
    const flags = ['--zookeeper', suite.zookeeper.connect, '--data', data];
    const run = sandbox.start(['run', join(EXAMPLE, 'job.yaml'), ...flags], {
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

    const env = { HERDWICK_URL: url, HERDWICK_TOKEN: TOKEN };
    const control = await promisify(execFile)(process.execPath, [join(EXAMPLE, 'control.js')], {
      env,
    });
    expect(control.stdout.match(/^worker-\d \{ rank: \d/gm), control.stdout).toHaveLength(3);
    expect(control.stdout).toMatch(/Rank 2 is worker-\d/);
    process.kill((await live())[1].pid, 'SIGKILL');

    const { code, stderr } = await run.ended;
    expect(code, stderr).toBe(0);
    const containers = join(data, 'driver/containers');
    const output = readdirSync(containers)
      .map((id) => readFileSync(join(containers, id, 'stdout'), 'utf8'))
      .join('');
    expect(output).toMatch(/Rank 1, attempt 2, starts at step \d/);
    expect(output.match(/3 finished and 0 crashed/g)).toHaveLength(2);
    for (const [i, weight] of TRUE_WEIGHTS.entries()) {
      expect(output).toContain(`Weight ${i} is ${weight.toFixed(1)}.`);
    }
  });
});
