import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { SharedKubernetes } from '../../drivers/kubernetes/cluster.ts';
import { KUBERNETES } from '../../support/kubernetes.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { box, json, launches, lines, living, SIGN_IN, specFile } from '../workers.ts';
import { serveFor, startSidecar } from './site.ts';

describeWith(KUBERNETES, 'herdwick status on Kubernetes', () => {
  const shared = new SharedKubernetes();

  it('says why a probe fails, with no secret, and tells a daemon to stay in the foreground', async () => {
    const { client } = await serveFor(shared);
    mkdirSync(join(box.dir, 'secrets/app'), { recursive: true });
    box.file('secrets/app/db', 'hush-hush');
    await startSidecar(shared, '--secrets', join(box.dir, 'secrets'));
    const sick = {
      command: `cat size > '${box.dir}/size'; exec sleep 600`,
      resources: { memory: '300Mi', vcores: 2 },
      files: { size: { text: '${HERDWICK_MEMORY_MB} ${HERDWICK_VCORES}', template: true } },
      secrets: { DB: 'db' },
      ready: { command: 'echo "no login with $DB"; exit 4' },
    };
    const daemon = {
      command: `cd '${box.dir}'; setsid -f sh -c '${SIGN_IN}; exec sleep 600'; sleep 0.3`,
    };
    await json('apply', specFile({ name: 'app', roles: { sick, daemon } }));

    const shown = async () => (await box.herdwick('status', 'app')).stdout.replace(/\s+/g, ' ');
    const reason = "The probe's command exited with code 4: no login with ***";
    await expect.poll(shown).toContain(`its readiness probe has not passed: ${reason}.`);
    await expect.poll(shown).toMatch(/daemon-0 exited 0 .* run that in the foreground/);
    expect(await shown()).toMatch(/PROBE .*sick-0 not ready .*no login with \*\*\*/);
    expect(lines('size')).toEqual(['300 2']);

    await client.stop('app');
    await expect.poll(async () => (await client.status('app')).state).toBe('stopped');
    expect([launches().length > 0, living()]).toEqual([true, []]);
    expect((await box.herdwick('history', 'app')).stdout).toContain('in the foreground');
  });
});
