// The contract runs real programs. So here the model's nodes are real, by way of the local driver,
// which is asked for one container at a time on the host that the model has chosen.
import { describe } from 'vitest';
import type { Driver, DriverRun } from '../../lib/protocol/driver.ts';
import { driverContract } from '../drivers/contract/driver.ts';
import { localCluster } from '../drivers/local/cluster.ts';
import { needPrograms } from '../support/prerequisite.ts';
import { ModelRm, type ModelRun, type Nodes } from './model-rm.ts';

needPrograms('curl', 'flock', 'gzip', 'tar', 'unzip');

function realNodes(local: Driver): Nodes {
  const runs = new Map<ModelRun, DriverRun>();
  const on = (run: ModelRun) => {
    const listener = {
      report: (event) => 'container' in event && run.happened(event),
      secret: (name) => run.listener.secret(name),
    };
    runs.set(run, runs.get(run) ?? local.attach(run.ref, listener));
    return runs.get(run);
  };
  const hosts = [1, 2, 3].map((n) => ({ host: `host-${n}`, usable: true }));
  return {
    report: () => ({ type: 'hosts', hosts, max: { memoryMb: 1024, vcores: 1 } }),
    choose: ([host]) => host,
    allocate: (run, request, host) => on(run).execute({ ...request, hosts: [host], relax: false }),
    execute: (run, command) => on(run).execute(command),
    readLogs: (request, signal) => local.readLogs(request, signal),
  };
}

describe("the driver contract on the simulator's RM", () =>
  driverContract(() => {
    const { open } = localCluster();
    const rm = open().then((local) => new ModelRm(realNodes(local)));
    let epoch = 0;
    return async () => (await rm).open(++epoch);
  }));
