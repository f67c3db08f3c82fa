import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { box } from '../bin/workers.ts';
import { TEMPLATE_FILE } from '../support/aws.ts';
import { ROOT } from '../support/bin.ts';
import { PYTHON } from '../support/moto.ts';
import { describeWith } from '../support/prerequisite.ts';
import { installVenv } from '../support/venv.ts';

/** 1.58 no longer runs SAM's transform, and lets a wrong runtime pass. */
const PINS = ['cfn-lint==1.51.0', 'aws-sam-translator==1.110.0'];
const VENV = join(ROOT, '.cache/cfn-lint');

describeWith([PYTHON], 'cfn-lint', () => {
  beforeAll(() => installVenv(VENV, PINS, ['cfnlint']));

  // It carries its schemas and SAM's transform with it, and calls nobody.
  const lint = (file) =>
    spawnSync(join(VENV, 'bin/cfn-lint'), ['--include-checks', 'I', '--', file], {
      env: { ...box.env, AWS_DEFAULT_REGION: 'us-east-1' },
      encoding: 'utf8',
    });

  it('passes the template', () => {
    expect(lint(TEMPLATE_FILE)).toMatchObject({ status: 0, stdout: '' });
  });

  it('would find a misspelt property, and a runtime that does not exist', () => {
    const text = readFileSync(TEMPLATE_FILE, 'utf8');
    const spoilt = text.replace('BillingMode', 'BilingMode').replace(/nodejs\d+/, 'nodejs3');
    const { status, stdout } = lint(box.file('template.yaml', spoilt));
    expect(status).not.toBe(0);
    expect(stdout).toContain('BilingMode');
    expect(stdout).toContain('nodejs3.x');
  });
});
