import type { Instance } from './records.ts';

export function nameOf({ role, index }: Pick<Instance, 'role' | 'index'>): string {
  return `${role}-${index}`;
}

export function indexOf(instance: string): number {
  return Number(instance.slice(instance.lastIndexOf('-') + 1));
}

/**
 * The id carries its instance and version, so a grant finds its way back however long ago the
 * request was cancelled. The run keeps apart the ids of different apps at one RM.
 */
export function requestId(run: string, instance: string, openedIn: number): string {
  return `${instance}.${openedIn}.${run.slice(0, 8)}`;
}

export function parseRequestId(
  run: string,
  id: string,
): { instance: string; openedIn: number } | undefined {
  const [instance = '', version] = id.split('.');
  const openedIn = Number(version);
  const ours = Number.isSafeInteger(openedIn) && requestId(run, instance, openedIn) === id;
  return ours ? { instance, openedIn } : undefined;
}

/** Versions never restart, so an id never recurs, even for another app of the same name. */
export function messageId(sentIn: number, numberInRun: number): string {
  return `${sentIn}-${numberInRun}`;
}

/** Sorts messages as they were sent. */
export function messageOrder(id: string): string {
  return id.split('-').map(Number).map(sortable).join('');
}

/** A message's answers are numbered from 0, with no gaps. */
export function answerKey(message: string, number: number): string {
  return `${message} ${number}`;
}

/** Role names hold no space, so the pair is unambiguous. */
export function roleOnHost(role: string, host: string): string {
  return `${role} ${host}`;
}

/** Makes versions, times and indexes sort as text the way they do as numbers. */
export function sortable(value: number): string {
  return String(Math.ceil(value)).padStart(15, '0');
}

/** FNV-1a. It tells versions of a setting apart, and need not resist an attacker. */
export function digest(value: unknown): string {
  let hash = 0x811c9dc5;
  for (const char of JSON.stringify(value)) {
    hash = Math.imul(hash ^ (char.codePointAt(0) ?? 0), 0x01000193);
  }
  return (hash >>> 0).toString(36);
}

/** From 0 up to 1, and the same whenever the step is decided again. */
export function chance(seed: unknown): number {
  return parseInt(digest(digest(seed)), 36) / 2 ** 32;
}
