// Sends a message to a run's workers, and collects their answers.
import { pause, systemClock } from '../base/clock.ts';
import type { Answer, MessageCall, MessagePage, MessageView } from '../protocol/messages.ts';
import type { CallOptions } from './options.ts';
import type { Run } from './run.ts';

/** This is less than the time after which gateways cut a call off. */
const LONG_POLL_MS = 20_000;

/** The pause between polls, in case a server answers them at once. */
const MIN_GAP_MS = 100;

/** A message that is settled, with the answer of each worker that it was for. */
export interface Delivery extends MessageView {
  answers: Answer[];
}

/** Sends a message, and waits until each worker has answered or its time has run out. */
export async function deliver(
  run: Run,
  call: Partial<MessageCall>,
  options: CallOptions,
): Promise<Delivery> {
  const { client, app } = run;
  const { id } = await client.send(app, call, run.only(options));
  const read = (query: { after?: string; waitMs?: number }): Promise<MessagePage> =>
    run.explained(client.message(app, id, query, options), options);

  let page = await read({ waitMs: LONG_POLL_MS });
  while (page.pending > 0) {
    await pause(systemClock, MIN_GAP_MS, options.signal);
    page = await read({ waitMs: LONG_POLL_MS });
  }
  const pages = [page.answers];
  while (page.next) {
    page = await read({ after: page.next });
    pages.push(page.answers);
  }
  const { next, ...message } = page;
  return { ...message, answers: pages.flat() };
}
