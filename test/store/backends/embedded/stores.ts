// Folders, disks and programs for the embedded store's tests.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { onTestFinished } from 'vitest';
import { openEmbeddedStore } from '../../../../bin/stores/embedded.ts';
import type { Prerequisite } from '../../../support/prerequisite.ts';
import { BUILT } from './power-cut.ts';

export const RELEASE_DATA = join(import.meta.dirname, '../../../bin/fixtures/format-1/data');

export function scratch(): string {
  const dir = fs.mkdtempSync(join(tmpdir(), 'herdwick-embedded-'));
  onTestFinished(() => fs.rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** Every item in a data folder, by `pk sk`. */
export async function itemsIn(dir: string) {
  const backend = await openEmbeddedStore(dir);
  try {
    const items = new Map();
    for await (const key of backend.keys())
      items.set(`${key.pk} ${key.sk}`, await backend.get(key));
    return items;
  } finally {
    await backend.close();
  }
}

let writer: Promise<string>;

async function buildWriter() {
  const outfile = join(BUILT, 'writer.mjs');
  const draft = `${outfile}.${process.pid}`;
  await build({
    entryPoints: [join(import.meta.dirname, 'writer.js')],
    outfile: draft,
    bundle: true,
    external: ['classic-level'],
    format: 'esm',
    platform: 'node',
  });
  fs.renameSync(draft, outfile);
  return outfile;
}

/** Runs writer.js. Says whether it was killed, and which keys it had been told were there. */
export async function runWriter(args, env) {
  const program = await (writer ??= buildWriter());
  return new Promise((resolve, reject) => {
    execFile(process.execPath, [program, ...args], { env }, (error, stdout) => {
      if (error && error.signal !== 'SIGKILL') return reject(error);
      resolve({ killed: !!error, told: stdout.split('\n').slice(0, -1).map(JSON.parse) });
    });
  });
}

const OWN_MOUNTS = ['--user', '--map-root-user', '--mount'];

export const MOUNTS: Prerequisite = {
  name: 'the right to mount a tmpfs in a namespace of its own',
  probe: ['unshare', ...OWN_MOUNTS, 'mount', '-t', 'tmpfs', 'tmpfs', tmpdir()],
};

/** A real file system that is small. It is mounted in a namespace that ends with the test. */
export async function smallDisk(size: string) {
  const at = scratch();
  const script = 'mount -t tmpfs -o "size=$1" tmpfs "$2" && echo && read -r _';
  const holder = spawn('unshare', [...OWN_MOUNTS, 'sh', '-c', script, 'sh', size, at]);
  const ended = once(holder, 'close');
  onTestFinished(() => (holder.stdin.end(), ended));
  await once(holder.stdout, 'data');
  const root = `/proc/${holder.pid}/root${at}`;
  const filler = join(root, 'filler');
  const makeRoom = () => fs.rmSync(filler, { force: true });
  return {
    /** Its path from outside the namespace, and from inside. */
    root,
    inside: at,
    /** What runs a command inside. */
    enter: ['nsenter', `--target=${holder.pid}`, '--user', '--mount', '--preserve-credentials'],
    makeRoom,
    fill(bytesLeft = 0) {
      makeRoom();
      const { bavail, bsize } = fs.statfsSync(root);
      fs.writeFileSync(filler, Buffer.alloc(Math.max(0, bavail * bsize - bytesLeft)));
    },
  };
}
