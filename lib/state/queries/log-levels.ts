// The log levels that hold for an instance, and the variables that tell its container of them.
import { z } from 'zod';
import { LogLevel, type MessageCall } from '../../protocol/messages.ts';
import { MAX_LOGGER_CHARS } from '../model/limits.ts';
import { nameOf } from '../model/names.ts';
import type { Instance, LogLevels } from '../model/records.ts';
import type { State } from '../model/state.ts';
import { refusal } from './known.ts';

/** Pairs of a logger and its level. */
export type Levels = LogLevels['levels'];
type Env = Record<string, string>;

const SpecifiedLevels = z.record(z.string(), z.string());
const LOGGER = new RegExp(`^[!-~]{1,${MAX_LOGGER_CHARS}}$`);
/** The key of the levels that hold for the whole app. */
export const APP = '';

/** Reads the options of a `log-levels` message, or refuses them. */
export function readLevels(options: MessageCall['options']): Levels {
  return Object.entries(options).map(([logger, given]) => {
    const path = ['options', logger];
    if (!LOGGER.test(logger)) {
      throw refusal(`A logger's name has 1 to ${MAX_LOGGER_CHARS} visible ASCII characters.`, path);
    }
    if (given === null) return [logger, null];
    const { data } = LogLevel.safeParse(typeof given === 'string' && given.toLowerCase());
    if (data) return [logger, data];
    const choices = LogLevel.options.join(', ');
    throw refusal(`The level of ${logger} must be one of ${choices}, or null to remove it.`, path);
  });
}

/** Returns the levels that result from these scopes, which go from wide to narrow. */
export function levelsOver(state: State, scopes: string[]): Map<string, LogLevel> {
  const levels = new Map<string, LogLevel>();
  for (const scope of scopes) {
    for (const [logger, level] of state.get('logLevels', scope)?.levels ?? []) {
      if (level === null) levels.delete(logger);
      else levels.set(logger, level);
    }
  }
  return levels;
}

/** Returns the levels that hold for an instance. */
export function levelsOf(state: State, instance: Instance): Record<string, LogLevel> {
  return Object.fromEntries(levelsOver(state, [APP, instance.role, nameOf(instance)]));
}

/**
 * Returns the variables that give a launch the remembered levels, over those in the spec's `env`.
 */
export function logVariables(state: State, instance: Instance, env: Env): Env {
  const levels = levelsOf(state, instance);
  if (Object.keys(levels).length === 0) return {};
  const specified = specifiedIn(env);
  return {
    ...(levels.root && { HERDWICK_LOG_LEVEL: levels.root }),
    HERDWICK_LOG_LEVELS: JSON.stringify({ ...specified, ...levels }),
    // Without it, a worker could not tell what to go back to when a level is removed.
    HERDWICK_SPEC_LOG_LEVELS: JSON.stringify(specified),
  };
}

function specifiedIn({ HERDWICK_LOG_LEVEL: root, HERDWICK_LOG_LEVELS: json = '{}' }: Env): Env {
  try {
    return { ...(root && { root }), ...SpecifiedLevels.parse(JSON.parse(json)) };
  } catch {
    // The variable is the user's own text, and must not hold up a launch.
    return root ? { root } : {};
  }
}
