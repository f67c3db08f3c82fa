// Stands between a store and a real server, to record its calls and to spoil chosen ones.

export interface Call {
  /** Such as `PutItem`. */
  op: string;
  pk: string;
  sk?: string;
  input;
}

/** `send` makes the real call. */
export type Fault = (send: () => Promise<Reply>, call: Call) => Promise<unknown>;
type Reply = { Items?: unknown[] };

const failure = (name: string) => Object.assign(new Error(name), { name });

export const refuse: Fault = () => Promise.reject(failure('TimeoutError'));
export const throttle: Fault = () => Promise.reject(failure('ThrottlingException'));
export const hang: Fault = () => new Promise(() => {});
export const loseReply: Fault = (send, call) => send().then(() => refuse(send, call));

export const dropItem =
  (index: number): Fault =>
  async (send) => {
    const reply = await send();
    return { ...reply, Items: reply.Items.toSpliced(index, 1) };
  };

export const isWrite = ({ op }: Call) => !['GetItem', 'Query'].includes(op);

export class Wire {
  calls: Call[] = [];
  #rules: { pattern: RegExp; fault: Fault; times: number }[] = [];

  constructor(private readonly client) {}

  /** The pattern is matched against the operation and the partition: `PutItem log#shop`. */
  on(pattern: RegExp, fault: Fault, times = 1) {
    this.#rules.push({ pattern, fault, times });
  }

  always(pattern: RegExp, fault: Fault) {
    this.on(pattern, fault, Infinity);
  }

  /** Lets something else happen while the next such call is on its way to the server. */
  before(pattern: RegExp, meanwhile: () => Promise<unknown>) {
    this.on(pattern, (send) => meanwhile().then(send));
  }

  /** Lets something else happen while the next such call's reply is on its way back. */
  after(pattern: RegExp, meanwhile: () => Promise<unknown>) {
    this.on(pattern, (send) => send().finally(meanwhile));
  }

  /** The next such call times out unsent. The function that this returns makes it land. */
  delay(pattern: RegExp) {
    let late;
    this.on(pattern, (send, call) => refuse((late = send), call));
    return () => late().catch((error) => error);
  }

  heal() {
    this.#rules = [];
  }

  /** The faults that were set for one call and never met it. */
  get unmet() {
    return this.#rules.filter(({ times }) => times === 1).map(({ pattern }) => pattern);
  }

  /** The calls made while `act` ran. */
  async during(act: () => Promise<unknown>) {
    const from = this.calls.length;
    await act();
    return this.calls.slice(from);
  }

  send = (command, options) => {
    const { input } = command;
    const [batch] = Object.values(input.RequestItems ?? {});
    const key = input.Key ?? input.Item ?? batch?.[0].DeleteRequest.Key;
    const pk = (key?.pk ?? input.ExpressionAttributeValues?.[':pk'])?.S ?? '';
    const call = { op: command.constructor.name.replace('Command', ''), pk, sk: key?.sk.S, input };
    this.calls.push(call);
    const rule = this.#rules.find(
      ({ pattern, times }) => times && pattern.test(`${call.op} ${pk}`),
    );
    if (!rule) return this.client.send(command, options);
    rule.times--;
    return rule.fault(() => this.client.send(command), call);
  };
}
