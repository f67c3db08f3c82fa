// Hadoop's own code judges the token files, and a relay before the sidecars records all that passes.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { quoted } from '../../../lib/drivers/kit/shell.ts';
import { readCredentials, writeCredentials } from '../../../lib/drivers/yarn/hadoop/credentials.ts';
import { SharedYarn } from '../../drivers/yarn/cluster.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { freshTokens, leaksIn, shown, tokensProgram } from '../../support/tokens.ts';
import { KERBEROS, YARN } from '../../support/yarn.ts';
import { Fleet, PATIENT, SharedZooKeeper } from '../fleet.ts';
import { box, launches, lines, SIGN_IN } from '../workers.ts';
import { inBox, Site, sleepers } from './site.ts';
import { keptByHerdwick, passesTokensOn, replaceTokens, servedByYarn } from './tokens.ts';

/** A shell program that learns of a change as docs/operations/credentials.md says, and then asks Hadoop. */
const reader = (java: string[]) =>
  inBox(`${SIGN_IN}; seen=
    while sleep 0.2; do
      now=$(stat -c '%i %y' "$HADOOP_TOKEN_FILE_LOCATION")
      [ "$now" = "$seen" ] && continue
      seen=$now
      ${quoted(...java)} login >> "$HERDWICK_INSTANCE"
    done`);

const reads = (instance: string, ...tokens) =>
  expect.poll(() => lines(instance), PATIENT).toEqual(tokens.map(({ passed }) => shown(passed)));

async function listening(server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
}

/** One name for whichever sidecar listens on `port`. */
async function startRelay() {
  const spare = createServer();
  const relay = { url: '', port: await listening(spare), traffic: '' };
  const server = createServer((near) => {
    const far = connect(relay.port, '127.0.0.1');
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      from.on('data', (bytes) => (relay.traffic += bytes.toString('latin1')));
      from.on('error', () => to.destroy()).pipe(to);
    }
  });
  relay.url = `http://127.0.0.1:${await listening(server)}`;
  spare.close();
  onTestFinished(() => void server.close());
  return relay;
}

describeWith(YARN, "Hadoop's tokens", () => {
  const shared = new SharedYarn({ nodes: 1 });
  const zookeeper = new SharedZooKeeper();

  it('are the same after Hadoop has rewritten them, in either format', async () => {
    const [java, ...args] = await tokensProgram(box.dir);
    const { file } = freshTokens();
    const [ours, theirs] = [box.file('ours', writeCredentials(file)), join(box.dir, 'theirs')];
    for (const [version, format] of ['WRITABLE', 'PROTOBUF'].entries()) {
      await promisify(execFile)(java, [...args, 'rewrite', ours, theirs, format]);
      const bytes = readFileSync(theirs);
      expect([bytes[4], readCredentials(bytes)]).toEqual([version, file]);
    }
  });

  it('reach running containers through a standby, a failover and an outage, and show nowhere', async () => {
    const java = await tokensProgram(box.dir);
    const relay = await startRelay();
    const editions = [replaceTokens()];
    const fleet = await Fleet.open(zookeeper, shared);
    const advertised = ['--advertise', relay.url];
    const relayed = [...advertised, '--listen', `127.0.0.1:${relay.port}`];
    const sidecars = [await fleet.add('active', advertised), await fleet.add('standby', relayed)];
    const kill = (index: number) => (sidecars[index].child.kill('SIGKILL'), sidecars[index].ended);
    const app = await fleet.herdwick.start(sleepers(1, { command: reader(java) }));
    await reads('web-0', ...editions);

    editions.push(replaceTokens());
    await reads('web-0', ...editions);

    await kill(0);
    await fleet.becomes(sidecars[1], 'active');
    editions.push(replaceTokens());
    await reads('web-0', ...editions);

    await kill(1);
    editions.push(replaceTokens());
    sidecars.push(await fleet.add('active', relayed));
    await reads('web-0', ...editions);

    const path = box.env.HADOOP_TOKEN_FILE_LOCATION;
    writeFileSync(path, writeCredentials(freshTokens().file).subarray(0, 400));
    await expect.poll(() => sidecars[2].stderr).toContain('Its last good tokens stay in use.');
    rmSync(path);
    await app.flex({ web: 2 });
    await reads('web-1', editions.at(-1));
    editions.push(replaceTokens());
    await reads('web-0', ...editions);
    await reads('web-1', ...editions.slice(-2));
    expect(sidecars[2].stderr.match(/The token file/g)).toHaveLength(2);
    await fleet.settles(2);

    const variables = readFileSync(`/proc/${launches()[0].pid}/environ`, 'utf8');
    const [, own] = /\0HADOOP_TOKEN_FILE_LOCATION=([^\0]+)/.exec(variables);
    const { stdout } = await promisify(execFile)(java[0], [...java.slice(1), 'read', own]);
    expect(stdout.trim()).toBe(shown(editions.at(-1).passed));

    const daemonLogs = ['rm0', 'nm0'].flatMap((name) => {
      const dir = join(shared.yarn.dir, name);
      const logs = readdirSync(dir).filter((file) => file.endsWith('log'));
      expect(logs).not.toEqual([]);
      return logs.map((file) => readFileSync(join(dir, file), 'latin1'));
    });
    expect(relay.traffic).toContain(' U2FsdGVkX1');
    const served = await servedByYarn(shared, fleet.server.client);
    const kept = await keptByHerdwick(fleet.server, sidecars);
    const everything = [relay.traffic, ...daemonLogs, served, kept].join('\n');
    expect(leaksIn(everything, ...editions.map(({ file }) => file))).toEqual([]);
  });

  it('that cannot reach a container are missed aloud, at both ends', async () => {
    replaceTokens();
    const site = await Site.open(shared);
    await site.client.apply(sleepers(1));
    await site.settles(1);
    await site.kill('sidecar');
    replaceTokens();
    // With an empty data folder, it listens on another port.
    const sidecar = site.startSidecar();
    await expect.poll(() => sidecar.stderr, PATIENT).toMatch(/container_\w+ did not confirm/);
    await expect
      .poll(async () => (await box.herdwick('logs', 'app')).stdout, { interval: 1000 })
      .toMatch(/keeps its old Hadoop tokens: it cannot ask the sidecar .*Connection refused/);

    await site.kill('sidecar');
    delete box.env.HADOOP_TOKEN_FILE_LOCATION;
    site.startSidecar();
    await expect.poll(() => site.sidecar.stderr).toContain('has no HADOOP_TOKEN_FILE_LOCATION');
    await site.settles(1);
  });
});

describeWith(KERBEROS, "Hadoop's tokens, on a Kerberos cluster with a holder", () => {
  const shared = new SharedYarn({ nodes: 1, kerberos: true, holder: true });

  it('reach containers, as do their successors, and show nowhere', () => passesTokensOn(shared));
});
