// The routes by which users send messages to workers, and read the answers.
import { z } from 'zod';
import { MessageCall, MessagePage, MessageView } from '../../lib/protocol/messages.ts';
import { MAX_WAIT_MS } from '../../lib/protocol/rm.ts';
import { listMessages, messagePage, send } from '../../lib/state/index.ts';
import { limit, route, waitMs } from '../http/route.ts';
import { awaitSettled } from '../services/messages.ts';
import { orderRoute } from './orders.ts';
import { cursor, listRoute } from './views.ts';

export const messageRoutes = [
  orderRoute(
    'messages',
    {
      id: 'send',
      summary: 'Send a message to an instance, a role or every role',
      body: MessageCall,
      reply: MessageView,
    },
    ({ app, body, terms }) => send(app, body, terms),
  ),
  listRoute(
    'messages',
    'Pending and lately settled messages, oldest first',
    MessageView,
    cursor(/^(\d{1,15}-\d{1,15})?$/),
    listMessages,
    { byRole: false },
  ),
  route({
    id: 'message',
    method: 'get',
    path: '/v1/apps/{app}/messages/{id}',
    summary: 'A message and its answers. `waitMs` holds the reply until it has settled',
    query: z.object({ after: cursor(/^\d{0,15}$/), limit, waitMs: waitMs(MAX_WAIT_MS) }),
    reply: MessagePage,
    async handle({ c, store, app, query: { after, limit, waitMs } }) {
      const id = c.req.param('id') ?? '';
      const state = await awaitSettled(store, app, id, { waitMs, signal: c.req.raw.signal });
      return messagePage(state, id, { after: after ? Number(after) : undefined, limit });
    },
  }),
];
