import { spawnSync } from 'node:child_process';
import { describe, expect, it } from 'vitest';
import { EXIT } from '../../lib/cli/exit.ts';
import { describeWith } from '../support/prerequisite.ts';
import { settingsOf, unitFile } from './units.ts';

const UNITS = ['sidecar', 'serve'];

describeWith([{ name: 'systemd', probe: ['systemd-analyze', '--version'] }], 'systemd', () => {
  it.each(UNITS)('finds no fault in the unit for %s', (name) => {
    const args = ['verify', '--man=no', unitFile(name)];
    const { status, stderr } = spawnSync('systemd-analyze', args, { encoding: 'utf8' });
    // An unknown key is only a warning, and so are the faults of the machine's own units.
    expect(stderr).not.toContain('herdwick');
    expect(status).toBe(0);
  });
});

describe('the units', () => {
  it('leave containers and their files alone when the sidecar stops', () => {
    const settings = settingsOf('sidecar');
    expect(settings).toMatchObject({ KillMode: 'process', OOMPolicy: 'continue' });
    expect(Object.keys(settings).join()).not.toMatch(/PrivateTmp|DynamicUser|RuntimeDirectory/);
  });

  it('do not restart a sidecar that a newer one has replaced', () => {
    expect(settingsOf('sidecar').RestartPreventExitStatus).toBe(`${EXIT.usage} ${EXIT.refused}`);
  });

  it.each(UNITS)('give %s its secrets in a file alone', (name) => {
    const settings = settingsOf(name);
    expect(Object.values(settings).join()).not.toContain('HERDWICK_');
    expect(settings.EnvironmentFile).toBe(`/etc/herdwick/${name}.env`);
  });
});
