// What every driver must do with a container's processes and its probe's reasons, as
// docs/reference/supervisor.md describes. A test makes many containers, as each costs a YARN application.
import { spawn } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import type { Driver } from '../../../lib/protocol/driver.ts';
import { isAlive } from '../../support/processes.ts';
import { Harness } from './harness.ts';

const LONG_MS = 600_000;
const SLEEPER = 'echo $$; exec sleep 600';

/** A line of shell that runs a script of Node.js, which goes on until it exits or is killed. */
const node = (script: string): string =>
  `'${process.execPath}' -e '${`setInterval(() => {}, 1e6); ${script}`.replaceAll("'", '"')}'`;

/** Each starts a process that prints its pid, and that no process group or variable leads to. */
const ESCAPES = [
  `(setsid sh -c '${SLEEPER}' &)`,
  `(timeout 900 sh -c '${SLEEPER}' &)`,
  `(setsid env -i /bin/sh -c '(/bin/sh -c '\\''${SLEEPER}'\\'' &)' &)`,
  `(setsid bash -c 'ulimit -x 10; ${SLEEPER}' &)`,
  // With both limits changed, it is known only as a member's child.
  `(setsid sh -c 'setsid bash -c '\\''ulimit -x 10 -m 10; ${SLEEPER}'\\'' & wait' &)`,
];

async function pidsOf(h: Harness, container: string, count: number): Promise<number[]> {
  const pids = async () => (await h.output(container)).match(/^\d+(?=\n)/gm) ?? [];
  await expect.poll(pids).toHaveLength(count);
  return (await pids()).map(Number);
}

/** The supervisor leads the program's session, or else, on the local driver, its group. */
function supervisorOf(pid: number): number {
  const [, , group, session] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
  return isAlive(Number(session)) ? Number(session) : Number(group);
}

/**
 * `cluster` is as for `driverContract`. Where the cluster's own agent runs the probes, only the
 * sidecar can mask a reason.
 */
export function supervisorContract(
  cluster: () => () => Promise<Driver>,
  { masksReasons = true } = {},
): void {
  test('a container is every process that it started, and no other', async () => {
    const open = cluster();
    const old = new Harness(await open());
    const command = `echo $$\n${ESCAPES.join('\n')}\nexec sleep 600`;
    const containers = await Promise.all([1, 2, 3, 4, 5].map(() => old.start(command)));
    const [released, exited, beheaded, unwatched, kept] = await Promise.all(
      containers.map(async (id) => ({ id, pids: await pidsOf(old, id, ESCAPES.length + 1) })),
    );
    const ends = async (h: Harness, { id, pids }) => {
      const ending = await h.first('completed', id);
      expect(pids.filter(isAlive)).toEqual([]);
      return ending;
    };
    // It has the container's variable, as one that a server started for it might.
    const env = { PATH: process.env.PATH, HERDWICK_CONTAINER: released.id };
    const stranger = spawn('sleep', ['600'], { env });
    onTestFinished(() => void stranger.kill());

    old.release(released.id, LONG_MS);
    process.kill(exited.pids[0], 'SIGKILL');
    process.kill(supervisorOf(beheaded.pids[0]), 'SIGKILL');
    expect((await ends(old, released)).leftProcesses).toBeUndefined();
    expect(await ends(old, exited)).toMatchObject({ exitCode: 137, leftProcesses: true });
    expect((await ends(old, beheaded)).exitCode).toBe(137);

    await old.inventory();
    await old.driver.close();
    process.kill(supervisorOf(unwatched.pids[0]), 'SIGKILL');
    const h = new Harness(await open(), old.ref, old.checkpoint);
    await ends(h, unwatched);
    expect([stranger.pid, ...kept.pids].filter((pid) => !isAlive(pid))).toEqual([]);
    h.release(kept.id, LONG_MS);
    await ends(h, kept);
    expect(isAlive(stranger.pid)).toBe(true);
  });

  test('a program gets to stop its own children', async () => {
    const h = new Harness(await cluster()());
    const stops = async (command: string, graceMs = LONG_MS, launch = {}, first?) => {
      const container = await h.start(command, { graceMs, ...launch });
      const [pid] = await pidsOf(h, container, 1);
      first?.(pid);
      h.release(container, graceMs);
      const ending = await h.first('completed', container);
      expect(isAlive(pid)).toBe(false);
      return { ...ending, said: (await h.output(container)).replace(/^\d+\n/, '') };
    };
    const loader = `const loader = child_process.spawn('sleep', ['600']);`;
    const up = 'console.log(process.pid);';
    const saving = node(`${loader} process.on('SIGTERM', () => setTimeout(() => {
      console.log('saved', loader.signalCode); process.exit(); }, 500)); ${up}`);
    const waiting = node(`${loader} process.on('SIGTERM', () => console.log('term'));
      loader.on('exit', (_, signal) => { console.log(signal); process.exit(3); }); ${up}`);
    const quitting = node(`process.on('SIGQUIT', () => process.exit(6)); ${up}`);
    const loop = 'echo $$; while :; do sleep 1; done';

    const [trainer, patient, uploader, overdue, chosen, frozen, translated] = await Promise.all([
      stops(`${saving}; echo never`),
      stops(`exec ${waiting}`, 4000),
      // The upload outlasts half of the grace, and leaves a busy machine time to see it end.
      stops(`trap 'sleep 8 && echo uploaded; exit 5' TERM; ${loop}`, 15_000),
      stops(`trap 'sleep 600; echo never' TERM; ${loop}`, 1000),
      stops(`exec ${quitting}`, LONG_MS, { stopSignal: 'QUIT' }),
      stops(SLEEPER, LONG_MS, {}, (pid) => process.kill(pid, 'SIGSTOP')),
      stops(`trap 'sleep 0.3; kill -QUIT $!; wait $!; exit $?' TERM; setsid ${quitting} & wait`),
    ]);
    expect(trainer.said).toBe('saved null\n');
    expect(patient).toMatchObject({ said: 'term\nSIGTERM\n', exitCode: 3 });
    // Kubernetes merges stderr in, where the shell remarks on the end of its `sleep`.
    const uploaded = expect.stringMatching(/^(Terminated\n)?uploaded\n$/);
    expect(uploader).toMatchObject({ said: uploaded, exitCode: 5 });
    expect(overdue).toMatchObject({ exitCode: 137, killed: true });
    expect([chosen.exitCode, frozen.exitCode, translated.exitCode]).toEqual([6, 143, 6]);
  });

  test('a program inherits descriptors 0 to 2, and no ignored or blocked signal', async () => {
    const h = new Harness(await cluster()());
    const launch = { data: true, ready: { command: 'true' } };
    const [pid] = await pidsOf(h, await h.start(SLEEPER, launch), 1);
    await expect.poll(() => readdirSync(`/proc/${pid}/fd`)).toEqual(['0', '1', '2']);
    // Under a JVM, signals 32 and 33 show as ignored. They are glibc's own, and no program can set them.
    const clean = /SigBlk:\s0+\nSigIgn:\s0+(180000000)?\n/;
    expect(readFileSync(`/proc/${pid}/status`, 'utf8')).toMatch(clean);
  });

  test('a failing probe says why, and keeps secrets out', async () => {
    const h = new Harness(await cluster()());
    h.secrets.set('db', 'hush-hush');
    const probed = async (ready, command: string, launch = {}) => {
      const fields = { ready, ...launch };
      const { container, ports } = await h.grantFor(command, fields, { ports: ['http'] });
      h.launch(container, command, fields);
      return { port: ports.http, reason: () => h.reason(container) };
    };
    const sick = node(`http.createServer((q, r) => r.writeHead(503).end())
      .listen(process.env.PORT_HTTP, process.env.HERDWICK_ADDRESS)`);
    const command = 'echo first; echo "no login with $DB" >&2; exit 4';
    const [http, port, check] = await Promise.all([
      probed({ http: '/', port: 'http' }, sick),
      probed({ port: 'http' }, SLEEPER),
      probed({ command }, SLEEPER, { secrets: { DB: 'db' } }),
    ]);
    await expect.poll(http.reason).toMatch(/\b503\b/);
    await expect.poll(port.reason).toMatch(new RegExp(`:${port.port}\\b.*refused`));
    await expect.poll(check.reason).toMatch(/\b4\b.*no login with/);
    expect(check.reason()).not.toMatch(masksReasons ? /hush|first/ : /first/);
    expect(h.all('ready')).toEqual([]);
  });
}
