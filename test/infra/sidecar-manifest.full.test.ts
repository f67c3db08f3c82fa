import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { ROOT } from '../support/bin.ts';
import { describeWith } from '../support/prerequisite.ts';
import { flagOf, readManifest } from './sidecar-manifest.ts';

/** Runs its arguments in a network of their own, which has only loopback. */
const PRIVATE = ['--map-root-user', '--net', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];
const NEEDS = [
  {
    name: 'network namespaces with IPv6',
    probe: ['unshare', ...PRIVATE, 'ip', '-6', 'route', 'get', '::1'],
  },
];

describeWith(NEEDS, "the sidecar's manifest", () => {
  test('has it answer a probe at an address of either family', async () => {
    const [{ args, ports }] = readManifest().pod.spec.containers;
    const script = `
      const { openListener } = await import('${join(ROOT, 'lib/sidecar/workers/listener.ts')}');
      const options = { dir: '/nonexistent', listen: '${flagOf(args, 'listen')}', log() {} };
      await openListener(() => new Response('here'), options);
      for (const host of ['127.0.0.1', '[::1]']) {
        console.log(await (await fetch('http://' + host + ':${ports[0].containerPort}')).text());
      }
      process.exit();`;
    const node = [process.execPath, '--import=tsx', '--input-type=module', '-e', script];
    const { stdout } = await promisify(execFile)('unshare', [...PRIVATE, ...node], { cwd: ROOT });
    expect(stdout).toBe('here\nhere\n');
  });
});
