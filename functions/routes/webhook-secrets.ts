// The admin's routes that list, create and retire clusters' webhook secrets.
import { z } from 'zod';
import { NewSecret, SecretCall, SecretView } from '../../lib/protocol/access.ts';
import { idempotencyKey } from '../http/idempotency.ts';
import { route } from '../http/route.ts';

export const webhookSecretRoutes = [
  route({
    id: 'webhookSecrets',
    method: 'get',
    path: '/v1/webhook-secrets',
    summary: 'The id of every webhook secret, and what still needs it',
    needs: 'admin',
    reply: z.object({ secrets: z.array(SecretView) }),
    handle: async ({ store, caller }) => ({ secrets: await caller.keyring!.list(store) }),
  }),
  route({
    id: 'createWebhookSecret',
    method: 'post',
    path: '/v1/webhook-secrets',
    summary: "Make a secret that is good for one cluster's apps. Only this reply shows it",
    headers: { 'Idempotency-Key': 'A repeat gets the same secret, until that is retired' },
    body: SecretCall,
    reply: NewSecret,
    handle: ({ c, store, caller, body }) =>
      caller.keyring!.create(store, body.cluster, idempotencyKey(c)),
    logged: (_, { id, cluster }) => ({ secretId: id, cluster }),
  }),
  route({
    id: 'retireWebhookSecret',
    method: 'delete',
    path: '/v1/webhook-secrets/{id}',
    summary: "Retire a cluster's secret",
    query: z.object({ force: z.stringbool().default(false).describe('Even if it is needed') }),
    handle: ({ c, store, caller, query }) =>
      caller.keyring!.retire(store, c.req.param('id') ?? '', query),
    logged: (c) => ({ secretId: c.req.param('id') }),
  }),
];
