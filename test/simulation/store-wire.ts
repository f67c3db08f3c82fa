// The way from one function instance to the table, with all that can go wrong on it.
import { failure, operationOf } from './dynamo.ts';
import type { Process } from './timeline.ts';
import type { World } from './world.ts';

type Outcome = { reply: unknown } | { error: Error };

export function storeWire({ time, weather, table }: World, caller: Process, crash: () => void) {
  const { random } = time;
  const latency = () => random.between(1, 12);

  function execute(operation: string, input): Outcome {
    try {
      return { reply: table[operation](input) };
    } catch (error) {
      if (!error.$metadata) time.fail(error);
      return { error };
    }
  }

  function read(operation: string, input, answer: (outcome: Outcome) => void) {
    if (operation !== 'Query' || !weather.brings('readIsTorn')) {
      return answer(execute(operation, input));
    }
    if (random.chance(0.5)) return answer(execute(operation, { ...input, Limit: 1 }));
    // A query is no snapshot: it may pass a place before an item is put there, and find a later one.
    const first = table.Query(input);
    if (first.LastEvaluatedKey) return answer({ reply: first });
    time.after(random.between(1, 200), () => {
      const passed = first.Items.at(-1)?.sk.S ?? '';
      const since = table
        .Query({ ...input, Limit: Infinity })
        .Items.filter(({ sk }) => sk.S > passed);
      if (since.length > 1) time.reach('a query skips an item');
      answer({ reply: { Items: [...first.Items, ...since.slice(-1)] } });
    });
  }

  function write(operation: string, input, answer: (outcome: Outcome) => void) {
    if (weather.brings('crashBeforeWrite')) return crash();
    if (weather.brings('writeLandsLate')) {
      time.after(weather.duration(), () => execute(operation, input));
      return random.chance(0.5) && answer({ error: failure('TimeoutError') });
    }
    if (operation === 'BatchWriteItem' && weather.brings('throttled')) {
      return answer({ reply: { UnprocessedItems: input.RequestItems } });
    }
    const outcome = execute(operation, input);
    if (weather.brings('crashAfterWrite')) return crash();
    if (weather.brings('writeLosesReply')) return answer({ error: failure('TimeoutError') });
    if (!weather.brings('writeIsResent')) return answer(outcome);
    // The SDK has lost the reply, and sends the call again by itself.
    time.after(random.between(1, 1000), () => {
      const again = execute(operation, input);
      Object.assign('error' in again ? again.error : again.reply, { $metadata: { attempts: 2 } });
      answer(again);
    });
  }

  const send = (command) =>
    new Promise((resolve, reject) => {
      const operation = operationOf(command);
      const answer = (outcome: Outcome) =>
        caller.after(latency(), () =>
          'error' in outcome ? reject(outcome.error) : resolve(outcome.reply),
        );
      const arrive = () => {
        if (weather.brings('throttled')) return answer({ error: failure('ThrottlingException') });
        (operation === 'GetItem' || operation === 'Query' ? read : write)(
          operation,
          command.input,
          answer,
        );
      };
      if (weather.brings('pauseBeforeCall')) caller.pause(weather.duration());
      // Once it has left, it arrives whatever becomes of its sender.
      if (caller.pausedUntil > time.now) caller.after(0, () => time.after(latency(), arrive));
      else time.after(latency(), arrive);
    });
  return { send };
}
