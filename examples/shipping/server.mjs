import { appendFileSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const { env } = process;
const greeting = readFileSync('conf/greeting.txt', 'utf8').trim();
const visits = join(env.HERDWICK_DATA, 'visits');
let password = env.PASSWORD;

createServer((request, response) => {
  if (request.headers.authorization !== `Bearer ${password}`) return response.writeHead(401).end();
  appendFileSync(visits, '.');
  response.end(`${greeting} This is visit ${statSync(visits).size}.\n`);
}).listen(env.PORT_HTTP, env.HERDWICK_ADDRESS, () => {
  console.log(`Listening at http://${env.HERDWICK_ADDRESS}:${env.PORT_HTTP}/`);
});

async function sidecar(path, options) {
  const headers = { authorization: `Bearer ${env.HERDWICK_WORKER_TOKEN}` };
  const response = await fetch(`${env.HERDWICK_SIDECAR}/v1/${path}`, { headers, ...options });
  if (!response.ok) throw new Error(`The sidecar answered ${response.status}.`);
  return response.text();
}

// Plain HTTP, so that there is no library to ship. With `herdwick/worker` this is `listen`.
for (;;) {
  try {
    for (const { id, name } of JSON.parse(await sidecar('messages?waitMs=25000')).messages) {
      if (name === 'secrets-changed') password = await sidecar('secrets/password');
      await sidecar(`messages/${id}`, { method: 'POST', body: '{}' });
    }
  } catch (error) {
    console.error(error.message);
    await sleep(1000);
  }
}
