import { Command } from 'commander';
import { expect, onTestFinished, test, vi } from 'vitest';
import { addDashboard } from '../../bin/dashboard-command.ts';
import { EXIT } from '../../lib/cli/exit.ts';
import { runProgram } from '../../lib/cli/program.ts';
import { Sandbox, until } from '../support/bin.ts';
import { describeWith } from '../support/prerequisite.ts';
import { CHROMIUM, openTab, startBrowser } from './browser.ts';

async function dashboard(...args) {
  const program = new Command();
  addDashboard(program);
  const streams = [process.stdout, process.stderr];
  const writes = streams.map((stream) => vi.spyOn(stream, 'write').mockReturnValue(true));
  const code = await runProgram(program, ['node', 'herdwick', 'dashboard', ...args]);
  const [stdout, stderr] = writes.map(({ mock }) => mock.calls.join(''));
  vi.restoreAllMocks();
  return { code, stdout, stderr };
}

describeWith([CHROMIUM], 'herdwick dashboard', () => {
  test('prints a link that signs in to a `run` with a made token and a free port', async () => {
    const box = new Sandbox();
    onTestFinished(() => box.close());
    for (const name of ['HERDWICK_URL', 'HERDWICK_TOKEN', 'XDG_STATE_HOME'])
      vi.stubEnv(name, undefined);
    vi.stubEnv('HOME', box.dir);
    onTestFinished(() => void vi.unstubAllEnvs());
    expect((await dashboard()).code).toBe(EXIT.unreachable);

    box.start(['run', box.file('a.yaml', 'name: shop\nroles: { web: { command: sleep 600 } }')]);
    await until('the app', async () => (await dashboard('shop')).code === 0);
    expect(await dashboard('other')).toMatchObject({
      stdout: '',
      stderr: expect.stringContaining('other'),
    });
    expect(JSON.parse((await dashboard('--json')).stdout).url).toMatch(/^http:[/\d.:]+\/#token=./);

    const browser = await startBrowser();
    onTestFinished(() => browser.close());
    const { page, sees } = await openTab(browser, (await dashboard('shop')).stdout.trim());
    await sees('1 of 1 ready');
    expect(page.url()).toMatch(/\/#app=shop$/);
  });
});
