import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { SECRET, TOKEN } from '../support/bin.ts';
import { startDynalite } from '../support/dynamo.ts';
import { move, SPEC } from './move.ts';
import { box, json } from './workers.ts';

describe('backup and restore', () => {
  it('move a live app to a table and back, and its processes stay the same', () =>
    move(startDynalite));

  it('read the store of a running server, but never write to it', async () => {
    // Neither command may load the AWS SDK for the embedded store.
    const hook = `export function resolve(name, context, next) {
      if (name.startsWith('@aws-sdk/')) throw new Error(name);
      return next(name, context);
    }`;
    box.file('hook.mjs', hook);
    const register = "(await import('node:module')).register('./hook.mjs', import.meta.url)";
    box.env.NODE_OPTIONS = `--import ${box.file('no-sdk.mjs', register)}`;
    const { client, data } = await box.serve(['--driver', 'none']);
    await client.apply(SPEC);
    expect(await json('backup', 'live')).toMatchObject({ apps: 1 });
    const file = join(box.dir, 'live');
    expect(statSync(file).mode & 0o777).toBe(0o600);
    const text = readFileSync(file, 'utf8');
    for (const secret of [TOKEN, SECRET]) expect(text).not.toContain(secret);

    box.file('cut', text.slice(0, -100));
    const [locked, cut, none] = await Promise.all([
      box.herdwick('restore', 'live', '--data', data),
      box.herdwick('restore', 'cut', '--data', 'new'),
      box.herdwick('backup', 'other', '--data', 'absent'),
    ]);
    expect([locked.code, cut.code, none.code]).toEqual([4, 2, 3]);
    expect(locked.stderr).toContain('already in use');
    expect(cut.stderr).toContain('cut short');
    expect(readdirSync(box.dir).sort()).toEqual([
      '.local',
      'cut',
      'hook.mjs',
      'live',
      'no-sdk.mjs',
    ]);
  });
});
