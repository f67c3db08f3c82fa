// The only file that speaks to DynamoDB. Every read is strongly consistent; there are no
// transactions, indexes or TTLs.
import {
  BatchWriteItemCommand,
  CreateTableCommand,
  DeleteItemCommand,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
  UpdateItemCommand,
  type AttributeValue,
  type DynamoDBClient,
} from '@aws-sdk/client-dynamodb';
import { Problem } from '../protocol/problem.ts';
import { jitter, type Clock } from './clock.ts';
import { CALL_TIMEOUT_MS, STEP_DEADLINE_MS } from './limits.ts';

/** Of every stored item. A change to any of them, or to a state's records, raises it. */
const FORMAT = 1;

const BATCH_WRITE_ITEMS = 25;

export interface Key {
  pk: string;
  sk: string;
}

type Value = string | number | Uint8Array;
type Attributes = Record<string, AttributeValue>;

/** Expressions write an attribute as `#name` and a value as `:name`. */
interface Update {
  update: string;
  condition?: string;
  values: Record<string, Value>;
}

/** `sends` counts the SDK's own resends, after which a refused put may yet have been written. */
export interface Written {
  written: boolean;
  sends: number;
}

export class Table {
  constructor(
    private readonly client: Pick<DynamoDBClient, 'send'>,
    private readonly name: string,
    private readonly clock: Clock,
  ) {}

  async get<T>({ pk, sk }: Key): Promise<T | undefined> {
    const input = { TableName: this.name, Key: marshal({ pk, sk }), ConsistentRead: true };
    const { Item } = await this.#call((o) => this.client.send(new GetItemCommand(input), o));
    return Item && (unmarshal(Item) as T);
  }

  async put<T extends Key>(item: T): Promise<void> {
    await this.#put(item);
  }

  async putIfAbsent<T extends Key>(item: T): Promise<Written> {
    try {
      return { written: true, sends: await this.#put(item, 'attribute_not_exists(pk)') };
    } catch (error) {
      if (!isRefusal(error)) throw error;
      return { written: false, sends: error.$metadata?.attempts ?? Infinity };
    }
  }

  /** The item as it is afterwards, or nothing if the condition did not hold. */
  async update<T>({ pk, sk }: Key, { update, condition, values }: Update): Promise<T | undefined> {
    const expression = update.replace('SET ', 'SET #format = :format, ');
    const names = `${expression} ${condition}`.match(/#\w+/g) ?? [];
    const all = Object.entries({ ...values, format: FORMAT }).map(([k, v]) => [`:${k}`, v]);
    const command = new UpdateItemCommand({
      TableName: this.name,
      Key: marshal({ pk, sk }),
      UpdateExpression: expression,
      ConditionExpression: condition,
      ExpressionAttributeNames: Object.fromEntries(names.map((name) => [name, name.slice(1)])),
      ExpressionAttributeValues: marshal(Object.fromEntries(all)),
      ReturnValues: 'ALL_NEW',
    });
    try {
      const { Attributes = {} } = await this.#call((o) => this.client.send(command, o));
      return unmarshal(Attributes) as T;
    } catch (error) {
      if (isRefusal(error)) return undefined;
      throw error;
    }
  }

  async delete({ pk, sk }: Key): Promise<void> {
    const input = { TableName: this.name, Key: marshal({ pk, sk }) };
    await this.#call((o) => this.client.send(new DeleteItemCommand(input), o));
  }

  /** For upkeep: whatever DynamoDB leaves unprocessed is found again by the next pass. */
  async deleteMany(keys: Key[]): Promise<void> {
    for (let i = 0; i < keys.length; i += BATCH_WRITE_ITEMS) {
      const requests = keys
        .slice(i, i + BATCH_WRITE_ITEMS)
        .map(({ pk, sk }) => ({ DeleteRequest: { Key: marshal({ pk, sk }) } }));
      const input = { RequestItems: { [this.name]: requests } };
      await this.#call((o) => this.client.send(new BatchWriteItemCommand(input), o));
    }
  }

  /** A partition's items in order of `sk`. A page is read only when the last has been used. */
  async *query<T extends Key>(
    pk: string,
    { after, pageSize }: { after?: string; pageSize?: number } = {},
  ): AsyncGenerator<T> {
    let start: Attributes | undefined;
    do {
      const command = new QueryCommand({
        TableName: this.name,
        KeyConditionExpression: after ? 'pk = :pk AND sk > :after' : 'pk = :pk',
        ExpressionAttributeValues: marshal({ ':pk': pk, ':after': after || undefined }),
        ExclusiveStartKey: start,
        Limit: pageSize,
        ConsistentRead: true,
      });
      const page = await this.#call((o) => this.client.send(command, o));
      for (const item of page.Items ?? []) yield unmarshal(item) as T;
      start = page.LastEvaluatedKey;
    } while (start);
  }

  async #put(item: Key, ConditionExpression?: string): Promise<number> {
    const Item = marshal({ ...item, format: FORMAT });
    const input = { TableName: this.name, Item, ConditionExpression };
    const { $metadata } = await this.#call((o) => this.client.send(new PutItemCommand(input), o));
    return $metadata.attempts ?? 1;
  }

  /** Puts a deadline on a call, and creates the table if it is not there. */
  async #call<T>(send: (options: { abortSignal: AbortSignal }) => Promise<T>): Promise<T> {
    const deadline = this.clock.now() + STEP_DEADLINE_MS;
    for (let tries = 0; ; tries++) {
      const timeout = new AbortController();
      const timer = setTimeout(() => timeout.abort(), CALL_TIMEOUT_MS);
      try {
        return await send({ abortSignal: timeout.signal });
      } catch (error) {
        if (isRefusal(error)) throw error;
        const missing = error instanceof Error && error.name === 'ResourceNotFoundException';
        if (!missing || this.clock.now() > deadline) throw unavailable(error);
      } finally {
        clearTimeout(timer);
      }
      await (tries === 0 ? this.#create() : jitter(this.clock, tries));
    }
  }

  async #create(): Promise<void> {
    const command = new CreateTableCommand({
      TableName: this.name,
      BillingMode: 'PAY_PER_REQUEST',
      AttributeDefinitions: ['pk', 'sk'].map((name) => ({
        AttributeName: name,
        AttributeType: 'S',
      })),
      KeySchema: [
        { AttributeName: 'pk', KeyType: 'HASH' },
        { AttributeName: 'sk', KeyType: 'RANGE' },
      ],
    });
    try {
      await this.client.send(command, { abortSignal: AbortSignal.timeout(CALL_TIMEOUT_MS) });
    } catch (error) {
      if ((error as Error).name !== 'ResourceInUseException') throw unavailable(error);
    }
  }
}

function isRefusal(error: unknown): error is Error & { $metadata?: { attempts?: number } } {
  return error instanceof Error && error.name === 'ConditionalCheckFailedException';
}

/** Names the kind of failure alone: the SDK's messages can quote a request's signature. */
function unavailable(cause: unknown): Problem {
  const { name, code } = cause as Error & { code?: string };
  const what = name === 'AbortError' ? 'it did not answer in time' : (code ?? name);
  return new Problem('unavailable', `The store failed: ${what}. Try again.`, undefined, { cause });
}

function marshal(item: object): Attributes {
  const attributes: Attributes = {};
  for (const [name, value] of Object.entries(item) as [string, Value | undefined][]) {
    if (typeof value === 'string') attributes[name] = { S: value };
    else if (typeof value === 'number') attributes[name] = { N: String(value) };
    else if (value) attributes[name] = { B: value };
  }
  return attributes;
}

function unmarshal(attributes: Attributes): object {
  const entries = Object.entries(attributes).map(([name, { S, N, B }]) => [
    name,
    S ?? B ?? Number(N),
  ]);
  const item = Object.fromEntries(entries);
  if (item.format === FORMAT) return item;
  throw new Problem(
    'internal',
    `The table holds an item in format ${item.format}, and this Herdwick reads format ${FORMAT}. ` +
      'Upgrade Herdwick, or check that HERDWICK_TABLE names a table of its own.',
  );
}
