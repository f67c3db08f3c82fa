// The baseline: spawns processes with their output and exit codes going to files, and nothing else.
// It prints how long that took, and stops them when its stdin closes.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, writeFileSync } from 'node:fs';

const began = performance.now();
const children = Array.from({ length: Number(process.argv[2]) }, (_, index) => {
  const files = ['out', 'err'].map((stream) => openSync(`${index}.${stream}`, 'a'));
  const child = spawn('sleep', ['600'], { stdio: ['ignore', ...files] });
  files.forEach((file) => closeSync(file));
  return child.on('exit', (code, signal) => writeFileSync(`${index}.exit`, String(code ?? signal)));
});
await Promise.all(children.map((child) => once(child, 'spawn')));
console.log(performance.now() - began);

await once(process.stdin.resume(), 'end');
for (const child of children) child.kill();
