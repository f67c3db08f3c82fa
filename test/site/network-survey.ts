// The half of network.clusters.test.ts that runs inside the namespaces. It cuts links between three
// hosts, prints what it saw as one line of JSON, and then waits to be killed.
import { execFileSync, spawn } from 'node:child_process';
import { readdirSync, readlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { waitFor } from '../clusters/wait.ts';
import { bothWays, linksBetween, Network } from './network.ts';

const LISTENER = `require('dgram').createSocket('udp4')
  .on('message', (text) => console.log(String(text))).bind(9000, () => console.log('up'))`;

const dir = process.argv[2];
const names = ['a', 'b', 'c'];
const network = await Network.open(dir, names);
const on = (name, ...argv) => {
  const [program, ...args] = network.hosts.get(name).command(argv);
  return execFileSync(program, args, { encoding: 'utf8' }).trim();
};

const heard = [];
for (const host of network.hosts.values()) {
  const [program, ...args] = host.command([process.execPath, '-e', LISTENER]);
  createInterface(spawn(program, args).stdout).on('line', (line) => heard.push(line));
}
await waitFor('the listeners', () => heard.length === names.length);

const links = linksBetween(names, names);
const labelsOf = (stage) => links.map(([from, to]) => `${stage}: ${from} to ${to}`);
function send(stage): void {
  const script = 'for to in "${@:2}"; do printf "$1: $0 to $to" >/dev/udp/$to/9000; done';
  for (const from of names)
    on(from, 'bash', '-c', script, from, stage, ...names.filter((to) => to !== from));
}
/** A link keeps its packets in order, so what was sent before these has arrived or never will. */
async function sendAndHear(stage): Promise<void> {
  send(stage);
  await waitFor(stage, () => labelsOf(stage).every((label) => heard.includes(label)));
}

await sendAndHear('whole');
const healOneWay = network.cut([['a', 'b']]);
send('one way');
const healBothWays = network.cut(bothWays([['a', 'b']]));
healOneWay();
send('both ways');
healBothWays();
await sendAndHear('healed');

on('a', 'touch', join(dir, 'data/mine'));
writeFileSync(
  1,
  `${JSON.stringify({
    dropped: ['one way', 'both ways'].flatMap(labelsOf).filter((label) => !heard.includes(label)),
    names: names.map((name) => on(name, 'hostname')),
    routes: on('a', 'ip', 'route').split('\n'),
    ownRoutes: execFileSync('ip', ['route'], { encoding: 'utf8' }).trim().split('\n'),
    disks: [on('a', 'ls', join(dir, 'data')), on('b', 'ls', join(dir, 'data'))],
    shared: readdirSync(join(dir, 'data')),
    processes: names.map((name) => network.hosts.get(name).pids().length),
    pidNamespace: readlinkSync('/proc/self/ns/pid'),
  })}\n`,
);
