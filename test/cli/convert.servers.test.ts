import { expect, onTestFinished, test } from 'vitest';
import { PLACEHOLDER } from '../../lib/spec/schema/placeholder.ts';
import { Sandbox, TOKEN } from '../support/bin.ts';

const RESOURCES = {
  components: { WEB: { 'yarn.role.priority': '1', 'yarn.component.instances': '2' } },
};
const REFUSAL = 'is still the placeholder';

test('nothing takes a converted spec until its command is written', async () => {
  const box = new Sandbox();
  onTestFinished(() => box.close());
  const { url } = await box.serve(['--driver', 'none']);
  const resources = box.file('resources.json', JSON.stringify(RESOURCES));
  const { stdout: spec } = await box.herdwick('convert', resources, '--name', 'shop', '--json');

  for (const command of ['apply', 'plan', 'run']) {
    const { code, stderr } = await box.herdwick(command, box.file('shop.json', spec));
    expect([command, code, stderr]).toEqual([command, 2, expect.stringContaining(REFUSAL)]);
  }
  const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' };
  const put = (body) => fetch(`${url}/v1/apps/shop`, { method: 'PUT', headers, body });
  const refused = await put(spec);
  expect([refused.status, await refused.text()]).toEqual([422, expect.stringContaining(REFUSAL)]);

  expect((await put(spec.replace(PLACEHOLDER, 'serve'))).status).toBe(201);
});
