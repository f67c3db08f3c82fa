// What a parser has to provide to be fuzzed, and which input each number stands for.
import { Random } from '../support/random.ts';

export interface Target<Input = unknown> {
  /** Valid inputs. Each must end in a result, or mutants of it would not get far. */
  seeds: Input[];
  /** Shapes that chance would hardly find, by name. */
  hostile?: Record<string, () => Input>;
  mutate(input: Input, random: Random, seeds: Input[]): Input;
  /** Throws what the parser throws, and an assertion's error if a result is wrong. */
  read(input: Input): unknown;
  /** Whether this is how the parser says no. */
  refuses(error: Error): boolean;
  /** More seeds from a folder of other projects' files. These may be refused. */
  corpus?(dir: string): Input[];
  /** Its share of inputs, as some parsers take a thousand times longer than others. */
  inputsPerRound: number;
}

const MAX_MUTATIONS = 4;

/** The seeds come first, then the hostile shapes, and then mutants without end. */
export function inputsOf(name: string, target: Target, seed: number, corpus?: string) {
  const { seeds, hostile = {} } = target;
  const shapes = Object.entries(hostile);
  const parents = [...seeds, ...((corpus && target.corpus?.(corpus)) || [])];
  const fixed = seeds.length + shapes.length;
  const at = (index: number): { kind: string; input: unknown } => {
    if (index < seeds.length) return { kind: 'seed', input: seeds[index] };
    if (index < fixed) {
      const [kind, make] = shapes[index - seeds.length];
      return { kind, input: make() };
    }
    const random = new Random(name, seed, index);
    let input = random.pick(parents);
    // Mostly one, since the first fault in an input tends to hide the others.
    const count = random.chance(0.5) ? 1 : random.between(2, MAX_MUTATIONS);
    for (let done = 0; done < count; done++) input = target.mutate(input, random, parents);
    return { kind: 'mutant', input };
  };
  return { fixed, at };
}

/** For parsers that have no class of error of their own. */
export const plainError = (pattern: RegExp) => (error: Error) =>
  error.constructor === Error && pattern.test(error.message);
