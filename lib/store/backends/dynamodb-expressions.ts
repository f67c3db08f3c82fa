// Items, conditions and updates in DynamoDB's own terms.
import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import type { Condition, Update } from '../conditions.ts';
import type { Item, Value } from '../item.ts';

type Attributes = Record<string, AttributeValue>;

interface Expressions {
  ConditionExpression?: string;
  UpdateExpression?: string;
  ExpressionAttributeNames?: Record<string, string>;
  ExpressionAttributeValues?: Attributes;
}

/** Returns an item as DynamoDB's typed attributes. */
export function marshal(item: object): Attributes {
  const attributes: Attributes = {};
  for (const [name, value] of Object.entries(item) as [string, Value][]) {
    if (typeof value === 'string') attributes[name] = { S: value };
    else if (typeof value === 'number') attributes[name] = { N: String(value) };
    else attributes[name] = { B: value };
  }
  return attributes;
}

/** Returns the item that DynamoDB's typed attributes stand for. */
export function unmarshal(attributes: Attributes): Item {
  return Object.fromEntries(
    Object.entries(attributes).map(([name, { S, N, B }]) => [name, S ?? B ?? Number(N)]),
  ) as Item;
}

/**
 * Returns the expressions for a condition and an update. Every name and value goes by a
 * placeholder, so none is taken for a word of the language.
 */
export function expressionsOf(when?: Condition, update?: Update): Expressions {
  const names: Record<string, string> = {};
  const values: Record<string, Value> = {};
  const placed = <T>(among: Record<string, T>, sign: string, each: T): string => {
    const placeholder = `${sign}${Object.keys(among).length}`;
    among[placeholder] = each;
    return placeholder;
  };
  const name = (attribute: string): string => placed(names, '#n', attribute);
  const value = (each: Value): string => placed(values, ':v', each);

  const test = (condition: Condition, nested = false): string => {
    if (condition.kind === 'absent') return `attribute_not_exists(${name(condition.attribute)})`;
    if (condition.kind === 'compare')
      return `${name(condition.attribute)} ${condition.is} ${value(condition.value)}`;
    // DynamoDB refuses brackets that hold nothing but brackets.
    const [first, second] = condition.of;
    if (first && !second) return test(first, nested);
    const parts = condition.of.map((each) => test(each, true));
    const text = parts.join(condition.kind === 'all' ? ' AND ' : ' OR ');
    return nested ? `(${text})` : text;
  };
  const assignments = [
    ...Object.entries(update?.set ?? {}).map(([to, each]) => `${name(to)} = ${value(each)}`),
    ...Object.entries(update?.add ?? {}).map(
      ([to, amount]) => `${name(to)} = if_not_exists(${name(to)}, ${value(0)}) + ${value(amount)}`,
    ),
  ];
  // It also refuses a list of names or values that is empty.
  return {
    ConditionExpression: when && test(when),
    UpdateExpression: update && `SET ${assignments.join(', ')}`,
    ExpressionAttributeNames: Object.keys(names).length > 0 ? names : undefined,
    ExpressionAttributeValues: Object.keys(values).length > 0 ? marshal(values) : undefined,
  };
}
