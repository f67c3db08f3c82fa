// Grants and launches one container, and kills itself with SIGKILL at the given step: the instants
// before and after each write to a record, and then the report that it started.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { openLocalDriver } from '../../../lib/drivers/local/local-driver.ts';

const [dir = '', fatalStep, command = ''] = process.argv.slice(2);

let steps = 0;
function step(): void {
  if (++steps === Number(fatalStep)) process.kill(process.pid, 'SIGKILL');
}

const { appendFileSync } = fs;
fs.appendFileSync = (...args) => {
  step();
  appendFileSync(...args);
  step();
};
syncBuiltinESMExports();

const driver = await openLocalDriver({ dir, hosts: 3, cwd: dir });
const common = { instance: 'web-0', ports: [] };
const run = driver.attach(
  { app: 'shop', run: 'run-1' },
  {
    report(event) {
      if (event.type === 'started') step();
      if (event.type !== 'allocated') return;
      const { container } = event;
      run.execute({ type: 'launch', container, command, env: {}, graceMs: 0, ...common });
    },
    warn: console.error,
  },
);
const size = { priority: 1, memoryMb: 64, vcores: 1 };
const open = { hosts: [], relax: true };
run.execute({ type: 'request', request: 'first', role: 'web', ...size, ...open, ...common });
