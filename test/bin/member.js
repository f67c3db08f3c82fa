// A worker that takes a rank, joins a group, and answers each message with its rank and pid.
import { Worker } from 'herdwick/worker';

const worker = new Worker({ sessionTimeoutMs: 3000 });
const { rank } = await worker.register({ address: `${worker.address}:1` });
await worker.join('all');
worker.listen({ onMessage: () => ({ rank, pid: process.pid, levels: worker.logLevels }) });
