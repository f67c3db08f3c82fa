export async function findQueueHold(
  urls: string[],
  queue: string,
  user: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  return void [urls, queue, user, signal];
}
