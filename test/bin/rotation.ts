// What the tests of a change of webhook secret share.
import { expect } from 'vitest';
import { json } from './workers.ts';

export const newSecret = () => json('webhook-secret', 'create', 'default');

export const withSecrets = (...secrets: string[]) => ({
  HERDWICK_WEBHOOK_SECRET: secrets.join(','),
});

export async function halt(sidecar, signal = 'SIGTERM'): Promise<void> {
  sidecar.child.kill(signal);
  await sidecar.ended;
}

/** What the operator waits for. */
export async function untilOnlyNeeded(server, { id }): Promise<void> {
  const needed = async () =>
    (await server.client.join('/v1/webhook-secrets', 'secrets', {}, {})).filter(
      ({ sidecars, apps }) => sidecars.length + apps.length > 0,
    );
  await expect.poll(needed).toMatchObject([{ id, sidecars: ['default'], apps: ['app'] }]);
}
