// DynamoDB in memory. It passes the store's contract, as dynalite and moto do.
import { assigned, holds, type Item } from './expressions.ts';

const MAX_ITEM_BYTES = 400 * 1024;

export const failure = (name: string, attempts = 1) =>
  Object.assign(new Error(name), { name, $metadata: { attempts } });

/** By the names of the SDK's commands, which a bundler may number. */
export const operationOf = (command: object) =>
  command.constructor.name.replace(/^_|Command\d*$/g, '');

export class MemoryTable {
  /** Each in order of `sk`. */
  readonly partitions = new Map<string, Item[]>();
  /** Told of each item that has been written or deleted. */
  watch?: (pk: string, sk: string, item?: Item) => void;

  GetItem({ Key }) {
    return { Item: this.#get(Key) };
  }

  PutItem(input) {
    this.#require(input, input.Item);
    const bytes = Object.values<Item[string]>(input.Item).map(
      ({ S, N, B }) => (S ?? N ?? B).length,
    );
    if (bytes.reduce((a, b) => a + b) > MAX_ITEM_BYTES) throw failure('ValidationException');
    this.#set(input.Item, input.Item);
    return { $metadata: { attempts: 1 } };
  }

  UpdateItem(input) {
    const old = this.#require(input, input.Key);
    const Attributes = { ...input.Key, ...old, ...assigned(input.UpdateExpression, input, old) };
    this.#set(input.Key, Attributes);
    return { Attributes };
  }

  DeleteItem({ Key }) {
    this.#set(Key, undefined);
    return {};
  }

  BatchWriteItem({ RequestItems }) {
    for (const { DeleteRequest } of Object.values<never>(RequestItems).flat()) {
      this.DeleteItem(DeleteRequest);
    }
    return {};
  }

  Query({ ExpressionAttributeValues: values, ExclusiveStartKey, Limit = Infinity }) {
    const items = this.partitions.get(values[':pk'].S) ?? [];
    const after = (ExclusiveStartKey?.sk ?? values[':after'])?.S ?? '';
    const from = items.findLastIndex(({ sk }) => sk.S <= after) + 1;
    const Items = items.slice(from, from + Limit);
    const { pk, sk } = Items[Limit - 1] ?? {};
    return { Items, LastEvaluatedKey: pk && { pk, sk } };
  }

  Scan() {
    return { Items: [...this.partitions.values()].flat() };
  }

  #get({ pk, sk }: Item) {
    return this.partitions.get(pk.S)?.findLast((item) => item.sk.S === sk.S);
  }

  #require(input, key: Item) {
    const old = this.#get(key);
    const { ConditionExpression: condition } = input;
    if (condition && !holds(condition, input, old))
      throw failure('ConditionalCheckFailedException');
    return old;
  }

  #set({ pk, sk }: Item, item?: Item) {
    const items = this.partitions.get(pk.S) ?? [];
    this.partitions.set(pk.S, items);
    const at = items.findLastIndex((each) => each.sk.S < sk.S) + 1;
    items.splice(at, items[at]?.sk.S === sk.S ? 1 : 0, ...(item ? [item] : []));
    this.watch?.(pk.S, sk.S, item);
  }
}
