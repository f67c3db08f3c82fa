import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { claimWorkspace } from '../workspace.ts';
import { scratch, start, STARTER } from './command.ts';

async function refusal(args, env = {}) {
  const { code, stderr } = await start([...STARTER, ...args], env).ended;
  expect(code).toBe(1);
  expect(stderr).not.toMatch(/^\s+at /m);
  return stderr;
}

test.each([
  [['mesos', '--dir', 'x'], 'no kind of cluster called "mesos". The kinds are: yarn, zookeeper'],
  [['yarn'], "'--dir <DIR>' not specified"],
  [['yarn', '--set', 'yarn.acl.enable'], 'Write it as KEY=VALUE'],
  [['yarn', '--hadoop', 'latest'], "Give a release's full number"],
  [['zookeeper', '--servers', '0'], 'Give a number from 1 to 7'],
  [['zookeeper', '--servers', 'three'], 'Give a number from 1 to 7'],
])('the cluster command refuses %j', async (args, message) => {
  expect(await refusal(args)).toContain(message);
});

describe.runIf(process.platform === 'linux')('the cluster command', () => {
  test('says what to install when there is no Java', async () => {
    const dir = scratch();
    expect(await refusal(['yarn', '--dir', dir], { JAVA_HOME: dir })).toMatch(/Java 17.*install/);
  });

  test('refuses a path that Hadoop would split', async () => {
    expect(await refusal(['yarn', '--dir', join(scratch(), 'a,b')])).toContain('may not hold ","');
  });

  test('leaves a folder that is in use as it is', async () => {
    const dir = scratch();
    const workspace = await claimWorkspace(dir, 'yarn');
    onTestFinished(workspace.release);
    workspace.publish({ YARN_WEB: 'somewhere' });
    expect(await refusal(['yarn', '--dir', dir])).toContain('in use by a running cluster');
    expect(readdirSync(dir).sort()).toEqual(['env', 'yarn']);
  });

  test('empties no folder that it did not make', async () => {
    const dir = scratch();
    mkdirSync(join(dir, 'yarn'));
    writeFileSync(join(dir, 'yarn/notes'), '');
    expect(await refusal(['yarn', '--dir', dir])).toContain("is not a test cluster's");
    expect(readdirSync(join(dir, 'yarn'))).toEqual(['notes']);
  });
});
