import { InvalidArgumentError, Option } from 'commander';
import type { FlexCall } from '../protocol/api.ts';
import { NAME } from '../spec/spec.ts';
import { parseDuration } from '../spec/units.ts';
import { CliError, EXIT } from './exit.ts';

export function timeoutOption(): Option {
  const help = 'give up waiting after this long, such as 90s or 5m (default: never)';
  return new Option('--timeout <duration>', help).argParser((text) => {
    const ms = parseDuration(text);
    if (ms === undefined) throw new InvalidArgumentError('Give a duration such as 90s or 5m.');
    return ms;
  });
}

/** An unset shell variable must not fall back to another folder, or to every network address. */
export function nonEmpty(text: string): string {
  if (text.trim()) return text;
  throw new InvalidArgumentError('Give a value, or leave the option out.');
}

export function parseName(text: string): string {
  if (NAME.test(text)) return text;
  throw new InvalidArgumentError(
    'Give up to 63 lower-case letters, digits, _ and -, with a letter first.',
  );
}

export function parseBytes(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a number of bytes.');
}

/** Shells eat the quotes that are part of an ETag, so they are optional here. */
export function parseEtag(text: string): string {
  if (/^(\*|(W\/)?"[!#-~]+")$/.test(text)) return text;
  if (/^[!#-~]+$/.test(text)) return `"${text}"`;
  throw new InvalidArgumentError('Give the ETag that `herdwick plan` printed.');
}

/** A role's name never ends in `-<digits>`, and an instance's always does. */
export function parseTarget(name: string | undefined): { role?: string; instance?: string } {
  if (name === undefined) return {};
  // An unset shell variable must not widen a command to the whole app.
  if (name === '') throw new CliError('The role or instance is empty.', EXIT.usage);
  return /-\d+$/.test(name) ? { instance: name } : { role: name };
}

export function parseFlex(changes: string[], remove: string[] = []): FlexCall {
  if (changes.length + remove.length === 0) {
    throw new CliError('Say what to change: ROLE=N, ROLE=+N, ROLE=-N or --remove.', EXIT.usage);
  }
  const roles = new Map<string, number | string>();
  for (const change of changes) {
    const [, role, sign, digits] = /^([^=]+)=([+-]?)(\d{1,9})$/.exec(change) ?? [];
    if (role === undefined) {
      const fix = 'Write ROLE=N, ROLE=+N or ROLE=-N, such as web=5.';
      throw new CliError(`Cannot read "${change}". ${fix}`, EXIT.usage);
    }
    if (roles.has(role)) throw new CliError(`The role ${role} is given twice.`, EXIT.usage);
    roles.set(role, sign ? sign + digits : Number(digits));
  }
  return { roles: Object.fromEntries(roles), remove };
}
