// As much of DynamoDB's expression language as the store uses. Anything else throws.

type Value = { S?: string; N?: string; B?: Uint8Array };
export type Item = Record<string, Value>;

interface Input {
  ExpressionAttributeNames?: Record<string, string>;
  ExpressionAttributeValues?: Item;
}

const COMPARISONS = {
  '=': (a, b) => a === b,
  '<': (a, b) => a < b,
  '<=': (a, b) => a <= b,
  '>': (a, b) => a > b,
  '>=': (a, b) => a >= b,
};

const plain = ({ S, N }: Value) => S ?? Number(N);

/** Evaluates as it reads. */
class Reader {
  readonly #tokens: string[];

  constructor(
    text: string,
    private readonly input: Input,
    private readonly item: Item = {},
  ) {
    this.#tokens = text.match(/[#:]?\w+|[<>]=?|\S/g).reverse();
  }

  condition(): boolean {
    let holds = this.#conjunction();
    while (this.#skip('OR')) holds = this.#conjunction() || holds;
    return holds;
  }

  assignments(): Item {
    const assigned: Item = {};
    this.#need('SET');
    do {
      const name = this.#name();
      this.#need('=');
      const value = this.#operand();
      assigned[name] = this.#skip('+') ? { N: `${+value.N + +this.#operand().N}` } : value;
    } while (this.#skip(','));
    return assigned;
  }

  whole<T>(value: T): T {
    this.#need(undefined);
    return value;
  }

  #conjunction(): boolean {
    let holds = this.#test();
    while (this.#skip('AND')) holds = this.#test() && holds;
    return holds;
  }

  #test(): boolean {
    if (this.#skip('attribute_not_exists')) return !this.#bracketed(() => this.#operand());
    if (this.#tokens.at(-1) === '(') return this.#bracketed(() => this.condition());
    const [a, compare, b] = [this.#operand(), COMPARISONS[this.#tokens.pop()], this.#operand()];
    return !!a && !!b && compare(plain(a), plain(b));
  }

  #operand(): Value | undefined {
    if (this.#skip('if_not_exists')) {
      return this.#bracketed(() => {
        const value = this.#operand();
        this.#need(',');
        const otherwise = this.#operand();
        return value ?? otherwise;
      });
    }
    const name = this.#name();
    return name.startsWith(':') ? this.input.ExpressionAttributeValues[name] : this.item[name];
  }

  #name(): string {
    const token = this.#tokens.pop();
    return token.startsWith('#') ? this.input.ExpressionAttributeNames[token] : token;
  }

  #bracketed<T>(read: () => T): T {
    this.#need('(');
    const value = read();
    this.#need(')');
    return value;
  }

  #skip(token?: string): boolean {
    const found = this.#tokens.at(-1) === token;
    if (found) this.#tokens.pop();
    return found;
  }

  #need(token?: string) {
    if (!this.#skip(token)) throw new Error(`Expected ${token}, not ${this.#tokens.at(-1)}.`);
  }
}

export function holds(condition: string, input: Input, item?: Item): boolean {
  const reader = new Reader(condition, input, item);
  return reader.whole(reader.condition());
}

export function assigned(update: string, input: Input, item?: Item): Item {
  const reader = new Reader(update, input, item);
  return reader.whole(reader.assignments());
}
