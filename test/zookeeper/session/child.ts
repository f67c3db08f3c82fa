// A process with a session, for what cannot be seen from inside a test: a pause, and a clean exit.
import { createInterface } from 'node:readline';
import { Election } from '../../../lib/zookeeper/election.ts';
import { Session } from '../../../lib/zookeeper/session.ts';
import { Ephemeral } from '../../../lib/zookeeper/session/ephemeral.ts';
import { watchData } from '../../../lib/zookeeper/session/watch.ts';

const [connect, path, timeoutMs] = process.argv.slice(2);
if (!path) {
  await new Session({ connect }).close();
} else {
  const session = new Session({ connect, timeoutMs: Number(timeoutMs) });
  const election = new Election(session, {
    path,
    data: 'child',
    onChange: (first) => console.log(`first ${first}`),
  });
  watchData(session, path, () => {});
  new Ephemeral(session, `${path}/missing/node`, '');
  session.on('renewed', () => console.log('renewed'));
  for await (const line of createInterface({ input: process.stdin })) {
    // It stops itself, so that the next line runs before any timer can.
    process.kill(process.pid, 'SIGSTOP');
    console.log(`${line}: connected ${session.connected}, first ${election.first}`);
  }
  await session.close();
}
