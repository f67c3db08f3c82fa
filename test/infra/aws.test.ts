import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { describe, expect, it } from 'vitest';
import { MAX_WAIT_MS } from '../../lib/protocol/rm.ts';
import { TICK_DEADLINE_MS } from '../../lib/store/limits.ts';
import { actionsThat, STATEMENTS, TABLE, TEMPLATE } from '../support/aws.ts';
import { ROOT } from '../support/bin.ts';

const { Resources } = TEMPLATE;

/** Of each command that any module within reach of the entry imports from the SDK. */
async function actionsOf(entry: string): Promise<string[]> {
  const { outputFiles } = await build({
    entryPoints: [join(ROOT, entry)],
    bundle: true,
    packages: 'external',
    format: 'esm',
    write: false,
    // A generated module calls no store, and a fresh clone lacks it.
    external: ['*.built.js'],
  });
  const imports = outputFiles[0].text.matchAll(/^import ([^;]*) from "(@aws-sdk\/[^"]*)";/gm);
  const names = [...imports].flatMap(([, clause, from]) => {
    expect([from, clause[0]]).toEqual(['@aws-sdk/client-dynamodb', '{']);
    return clause.replaceAll(/ as \w+/g, '').match(/\w+/g);
  });
  // Any other way to call, such as a paginator, shows up as an action that no policy has.
  const commands = new Set(names.filter((name) => name !== 'DynamoDBClient'));
  return [...commands].map((name) => `dynamodb:${name.replace(/Command$/, '')}`).sort();
}

describe('the IAM policy', () => {
  it.each([
    ['functions/lambda.ts', 'Role'],
    ['functions/worker.ts', 'User'],
  ])('names just the calls that %s makes, for the %s', async (entry, principal) => {
    expect([...actionsThat('Allow'), ...actionsThat('Deny')].sort()).toEqual(
      await actionsOf(entry),
    );
    expect(actionsThat('Deny')).toEqual(['dynamodb:CreateTable']);
    expect(Resources[principal].Properties.ManagedPolicyArns).toEqual(['StorePolicy']);
  });

  it('allows nothing beyond the table and the log group', () => {
    const inline = [Resources.Role, Resources.User, Resources.Function]
      .flatMap(({ Properties }) => Properties.Policies ?? [])
      .flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
    const allowed = [...STATEMENTS, ...inline].filter(({ Effect }) => Effect === 'Allow');
    expect(allowed.map(({ Resource }) => Resource)).toEqual(['Table.Arn', 'Logs.Arn']);
    expect(Resources.Function.Properties.Role).toBe('Role.Arn');
  });

  it('that the docs give for backup and restore names just their calls', async () => {
    const named = readFileSync(join(ROOT, 'docs/operations/backup.md'), 'utf8').match(
      /dynamodb:\w+/g,
    );
    expect([...new Set(named)].sort()).toEqual(await actionsOf('bin/backup.ts'));
  });
});

it("wrangler reads that the Worker's own log is kept, and no line for each invocation", async () => {
  const { unstable_readConfig: readConfig } = await import('wrangler');
  const { observability } = readConfig({ config: join(ROOT, 'infra/wrangler.toml') });
  expect(observability).toEqual({ enabled: true, logs: { invocation_logs: false } });
});

describe('the template', () => {
  it('keeps the table, and can recover it to a point in time', () => {
    expect(Resources.Table).toMatchObject({
      DeletionPolicy: 'RetainExceptOnCreate',
      UpdateReplacePolicy: 'Retain',
      Properties: { PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true } },
    });
  });

  it('gives a long poll time to end', () => {
    const { Timeout } = Resources.Function.Properties;
    expect(Timeout * 1000).toBeGreaterThan(MAX_WAIT_MS + TICK_DEADLINE_MS);
  });

  it("ticks as often as wrangler's settings do, on the same table", () => {
    const wrangler = readFileSync(join(ROOT, 'infra/wrangler.toml'), 'utf8');
    expect(wrangler).toContain(`HERDWICK_TABLE = "${TABLE}"`);
    expect(wrangler).toContain('[triggers]\ncrons = ["* * * * *"]');
    const { ScheduleExpression } = Resources.Function.Properties.Events.Tick.Properties;
    expect(ScheduleExpression).toBe('rate(1 minute)');
  });
});
