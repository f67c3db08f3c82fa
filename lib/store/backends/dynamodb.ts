// The only file by which the functions speak to DynamoDB. Every read is strongly consistent; there
// are no transactions, indexes or TTLs. The policy in infra/aws/template.yaml names each call.
import {
  BatchWriteItemCommand,
  CreateTableCommand,
  DeleteItemCommand,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
  UpdateItemCommand,
  type DynamoDBClient,
  type WriteRequest,
} from '@aws-sdk/client-dynamodb';
import { type Clock, jitter, pause, systemClock } from '../../base/clock.ts';
import type { Condition, Update } from '../conditions.ts';
import type { Item, Key } from '../item.ts';
import { CALL_TIMEOUT_MS, STEP_DEADLINE_MS } from '../limits.ts';
import { type Backend, Outage, type Page, type Written } from '../table.ts';
import { inTime } from './deadline.ts';
import { expressionsOf, marshal, unmarshal } from './dynamodb-expressions.ts';

const BATCH_WRITE_ITEMS = 25;

/** The most tries in a row at a batch of deletions, of which none has deleted anything. */
const BATCH_WRITE_TRIES = 8;

/** A batch ends at this many write units, so that it leaves most of a partition's second to others. */
const BATCH_WRITE_UNITS = 250;

/** A partition takes 1,000 units a second, and a quarter is left for the commits that go on meanwhile. */
const DELETED_UNITS_PER_MS = 0.75;

/** A shorter pause is put off until more is owed, so that a small trim takes none. */
const SHORTEST_PAUSE_MS = 100;

const THROTTLED =
  /^(ProvisionedThroughputExceededException|ThrottlingException|RequestLimitExceeded)$/;

type Send<T> = (options: { abortSignal: AbortSignal }) => Promise<T>;

interface Sent {
  $metadata?: { attempts?: number };
}

/** The back end that keeps items in one table of DynamoDB. */
export class DynamoDbBackend implements Backend {
  protected readonly timeoutMs: number = CALL_TIMEOUT_MS;

  constructor(
    protected readonly client: Pick<DynamoDBClient, 'send'>,
    protected readonly name: string,
    private readonly clock: Clock = systemClock,
  ) {}

  identity(): string {
    return `the DynamoDB table ${this.name}`;
  }

  async get(key: Key): Promise<Item | undefined> {
    const input = { TableName: this.name, Key: marshal(key), ConsistentRead: true };
    const { Item } = await this.#call((o) => this.client.send(new GetItemCommand(input), o));
    return Item && unmarshal(Item);
  }

  put(item: Item, when?: Condition): Promise<Written> {
    const input = { TableName: this.name, Item: marshal(item), ...expressionsOf(when) };
    return this.#write((o) => this.client.send(new PutItemCommand(input), o));
  }

  async update(key: Key, update: Update, when?: Condition): Promise<Item | undefined> {
    const command = new UpdateItemCommand({
      TableName: this.name,
      Key: marshal(key),
      ...expressionsOf(when, update),
      ReturnValues: 'ALL_NEW',
    });
    try {
      const { Attributes = {} } = await this.#call((o) => this.client.send(command, o));
      return unmarshal(Attributes);
    } catch (error) {
      if (isRefusal(error)) return undefined;
      throw error;
    }
  }

  delete(key: Key, when?: Condition): Promise<Written> {
    const input = { TableName: this.name, Key: marshal(key), ...expressionsOf(when) };
    return this.#write((o) => this.client.send(new DeleteItemCommand(input), o));
  }

  async deleteMany(keys: Key[], units: number[] = []): Promise<void> {
    let batch: Key[] = [];
    let [batchUnits, owedMs] = [0, 0];
    for (const [index, key] of keys.entries()) {
      batchUnits += units[index] ?? 0;
      const full = batch.push(key) === BATCH_WRITE_ITEMS || batchUnits >= BATCH_WRITE_UNITS;
      if (!full && index < keys.length - 1) continue;
      await this.#deleteBatch(batch);
      owedMs += batchUnits / DELETED_UNITS_PER_MS;
      [batch, batchUnits] = [[], 0];
      if (owedMs < SHORTEST_PAUSE_MS) continue;
      await pause(this.clock, owedMs);
      owedMs = 0;
    }
  }

  /** A throttled batch succeeds and lists what it did not do, or fails if that is all of it. */
  async #deleteBatch(keys: Key[]): Promise<void> {
    let left: WriteRequest[] = keys.map((key) => ({ DeleteRequest: { Key: marshal(key) } }));
    for (let fruitless = 0; ; await jitter(this.clock, fruitless + 1)) {
      const RequestItems = { [this.name]: left };
      const command = new BatchWriteItemCommand({ RequestItems });
      const { UnprocessedItems } = await this.#call((o) => this.client.send(command, o)).catch(
        (error: Outage) => {
          if (THROTTLED.test(error.what)) return { UnprocessedItems: RequestItems };
          throw error;
        },
      );
      const rest = UnprocessedItems?.[this.name] ?? [];
      if (rest.length === 0) return;
      fruitless = rest.length < left.length ? 0 : fruitless + 1;
      if (fruitless === BATCH_WRITE_TRIES) throw new Outage('it kept putting off deletions');
      left = rest;
    }
  }

  async page(pk: string, after: string, limit?: number): Promise<Page> {
    const command = new QueryCommand({
      TableName: this.name,
      KeyConditionExpression: after ? 'pk = :pk AND sk > :after' : 'pk = :pk',
      ExpressionAttributeValues: marshal({ ':pk': pk, ...(after && { ':after': after }) }),
      Limit: limit,
      ConsistentRead: true,
    });
    const { Items = [], LastEvaluatedKey } = await this.#call((o) => this.client.send(command, o));
    return { items: Items.map(unmarshal), next: LastEvaluatedKey?.sk?.S };
  }

  /** The signal is not enough: the SDK ignores it while it fetches credentials or waits to resend. */
  protected inTime<T>(send: Send<T>): Promise<T> {
    const call = new AbortController();
    return inTime(send({ abortSignal: call.signal }), this.timeoutMs, () => call.abort());
  }

  async #write(send: Send<Sent>): Promise<Written> {
    try {
      return { written: true, sends: (await this.#call(send)).$metadata?.attempts ?? 1 };
    } catch (error) {
      if (!isRefusal(error)) throw error;
      return { written: false, sends: error.$metadata?.attempts ?? Infinity };
    }
  }

  /** Puts a deadline on a call, and creates the table if it is not there. */
  async #call<T>(send: Send<T>): Promise<T> {
    const deadline = this.clock.now() + Math.max(STEP_DEADLINE_MS, this.timeoutMs);
    for (let tries = 0; ; tries++) {
      try {
        return await this.inTime(send);
      } catch (error) {
        if (isRefusal(error)) throw error;
        const missing = error instanceof Error && error.name === 'ResourceNotFoundException';
        if (!missing || this.clock.now() > deadline) throw outage(error);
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
      await this.inTime((o) => this.client.send(command, o));
    } catch (error) {
      const { name } = error as Error;
      if (name === 'AccessDeniedException') {
        const what = `there is no table ${this.name}, and these credentials may not create it`;
        throw new Outage(what, error);
      }
      if (name !== 'ResourceInUseException') throw outage(error);
    }
  }
}

function isRefusal(error: unknown): error is Error & Sent {
  return error instanceof Error && error.name === 'ConditionalCheckFailedException';
}

/** Returns a failure of the SDK as an `Outage` that names its code. */
export function outage(cause: unknown): Outage {
  if (cause instanceof Outage) return cause;
  const { name, code } = cause as Error & { code?: string };
  return new Outage(code ?? name, cause);
}
