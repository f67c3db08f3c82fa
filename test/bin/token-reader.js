// A worker that keeps a copy of its token file, at the start and each time that it is told.
import { copyFileSync, renameSync } from 'node:fs';
import { Worker } from 'herdwick/worker';

const worker = new Worker();
let copies = 0;
function copy(path) {
  copyFileSync(path, worker.instance);
  renameSync(worker.instance, `${worker.instance}.${copies++}`);
}
worker.onTokens(copy);
copy(process.env.HADOOP_TOKEN_FILE_LOCATION);
setInterval(() => {}, 60_000);
