// The faults that a seed stands for. What each one interrupts is left to real time.
import { Random } from '../support/random.ts';

export const KINDS = ['store', 'zookeeper', 'server', 'sidecar', 'worker'] as const;
export const ACTIONS = ['kill', 'pause'] as const;

/** Longer than the 20 s for which a sidecar or a client waits for a reply. */
const LONG_MS = 22_000;
const LONG_SHARE = 0.03;

export interface Fault {
  kind: (typeof KINDS)[number];
  action: (typeof ACTIONS)[number];
  /** Since the fault before it. Shorter than most faults last, so that they overlap. */
  afterMs: number;
  forMs: number;
  /** From 0 up to 1: which one of its kind. */
  which: number;
}

/** Dealt like cards, so that even a short run has each action on each kind. */
export function* schedule(seed: number): Generator<Fault, never> {
  const random = new Random('faults', seed);
  const deck = KINDS.flatMap((kind) => ACTIONS.map((action) => ({ kind, action })));
  for (let deals = 0; ; deals++) {
    for (const card of random.shuffled(deck)) {
      const long = deals > 1 && random.chance(LONG_SHARE);
      const forMs = long ? LONG_MS : random.between(100, card.action === 'kill' ? 2000 : 6000);
      yield { ...card, afterMs: random.between(0, 4000), forMs, which: random.next() };
    }
  }
}
