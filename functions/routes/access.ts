// The routes that show, create and revoke named tokens.
import { z } from 'zod';
import { NewToken, Scope, TokenCall, TokenView } from '../../lib/protocol/access.ts';
import { createToken, listTokens, revokeToken } from '../access/tokens.ts';
import { idempotencyKey } from '../http/idempotency.ts';
import { route } from '../http/route.ts';

export const accessRoutes = [
  route({
    id: 'token',
    method: 'get',
    path: '/v1/token',
    summary: 'The name and scope of the token that asks',
    reply: Scope,
    handle: async ({ caller }) => Scope.parse(caller.scope),
  }),
  route({
    id: 'tokens',
    method: 'get',
    path: '/v1/tokens',
    summary: 'Every named token, by name',
    needs: 'admin',
    reply: z.object({ tokens: z.array(TokenView) }),
    handle: async ({ store }) => ({ tokens: await listTokens(store) }),
  }),
  route({
    id: 'createToken',
    method: 'post',
    path: '/v1/tokens',
    summary: 'Make a named token. Only this reply shows it',
    headers: { 'Idempotency-Key': 'A repeat gets the same token, until that is revoked' },
    body: TokenCall,
    reply: NewToken,
    handle: ({ c, store, caller, body }) =>
      createToken(store, body, caller.keyring!, idempotencyKey(c)),
    logged: (_, { name }) => ({ tokenName: name }),
  }),
  route({
    id: 'revokeToken',
    method: 'delete',
    path: '/v1/tokens/{name}',
    summary: 'Revoke a named token',
    handle: ({ c, store }) => revokeToken(store, c.req.param('name') ?? ''),
    logged: (c) => ({ tokenName: c.req.param('name') }),
  }),
];
