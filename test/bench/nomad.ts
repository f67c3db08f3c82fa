// Nomad 1.6.3 as a peer: one agent in dev mode on loopback, with all that could call out turned off.
// Later versions on conda-forge are no longer open source.
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { ROOT, until } from '../support/bin.ts';
import { isAlive } from '../support/processes.ts';
import { familyOf } from './usage.ts';

const VERSION = '1.6.3';
const PREFIX = join(ROOT, '.cache', `nomad-${VERSION}`);
const CONDA_FORGE_ONLY = ['--override-channels', '-c', 'conda-forge'];
const ENV = { PATH: process.env.PATH, CHECKPOINT_DISABLE: '1' };

/** Consul's address leads nowhere, as the default is that of any Consul agent on the machine. */
const settings = (dir, [http, rpc, serf]) => `
bind_addr = "127.0.0.1"
disable_update_check = true
log_level = "WARN"
ports { http = ${http}  rpc = ${rpc}  serf = ${serf} }
advertise { http = "127.0.0.1"  rpc = "127.0.0.1"  serf = "127.0.0.1" }
consul {
  address = "unix://${dir}/no-consul"
  auto_advertise = false  server_auto_join = false  client_auto_join = false
}
vault { enabled = false }
client {
  network_interface = "lo"
  cpu_total_compute = 20000
  gc_max_allocs = 1000
  options = {
    "driver.allowlist" = "raw_exec"
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
  }
}
plugin "raw_exec" { config { enabled = true } }
`;

/** Nomad at its quickest and smallest: no rolling deployment, log collector or restart delay. */
const jobOf = ([command, ...args], count) => ({
  ID: 'app',
  Type: 'service',
  Datacenters: ['dc1'],
  TaskGroups: [
    {
      Name: 'web',
      Count: count,
      Update: { MaxParallel: 0 },
      RestartPolicy: { Delay: 0 },
      Tasks: [
        {
          Name: 'web',
          Driver: 'raw_exec',
          Config: { command, args },
          Resources: { CPU: 10, MemoryMB: 16 },
          LogConfig: { Disabled: true },
        },
      ],
    },
  ],
});

/** The program, installed if need be. Without one, it says what it needs. */
export function findNomad() {
  const find = () =>
    ['nomad', join(PREFIX, 'bin/nomad')].find((program) => {
      const { stdout } = spawnSync(program, ['version'], { env: ENV, encoding: 'utf8' });
      return stdout?.split(/\s/)[1] === `v${VERSION}`;
    });
  if (!find()) {
    const args = ['create', '-y', '-p', PREFIX, ...CONDA_FORGE_ONLY, `nomad=${VERSION}`];
    spawnSync('micromamba', args, { stdio: ['ignore', 'ignore', 'inherit'] });
  }
  const program = find();
  if (program) return program;
  console.error(`Skipped Nomad: it needs nomad ${VERSION} on PATH, or micromamba to install it.`);
}

/** It ends with the scope, and its job before it. */
export async function startNomad(scope, program) {
  const ports = await freePorts(3);
  const file = join(scope.folder('settings'), 'nomad.hcl');
  writeFileSync(file, settings(scope.dir, ports));
  const argv = [program, 'agent', '-dev', `-config=${file}`];
  const daemon = scope.daemon('nomad', { argv, env: { ...ENV, TMPDIR: scope.folder('tmp') } });
  const call = async (method, path, body) => {
    const url = `http://127.0.0.1:${ports[0]}/v1/${path}`;
    const response = await fetch(url, { method, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`Nomad refused ${path}: ${await response.text()}`);
    return response.json();
  };
  await scope.until('Nomad to be ready', async () => {
    daemon.assertRunning();
    const [node] = await call('GET', 'nodes').catch(() => []);
    return node?.Status === 'ready' && node.Drivers.raw_exec?.Healthy;
  });

  const pid = Number(readFileSync(join(daemon.dir, 'pid'), 'utf8'));
  // Under root it mounts folders for each task, and only an orderly end unmounts them.
  scope.defer(async () => {
    if (daemon.running) process.kill(pid, 'SIGINT');
    await until('Nomad to end', () => !daemon.running);
  });
  // The tether is the benchmark's, not Nomad's.
  const tether = familyOf([pid]).find(({ name }) => name === 'sh');
  const processes = () => familyOf([pid]).filter((each) => each.pid !== tether?.pid);
  return {
    processes,
    async submit(command, count) {
      await call('POST', 'jobs', { Job: jobOf(command, count) });
      // Its tasks have sessions of their own, and would outlive the agent.
      scope.defer(async () => {
        const tasks = processes().filter((each) => each.pid !== pid);
        await call('DELETE', 'job/app');
        const stopped = () => !tasks.some((each) => isAlive(each.pid)) && processes().length <= 1;
        await until("Nomad's job to stop", stopped, 250);
      });
    },
  };
}

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}
