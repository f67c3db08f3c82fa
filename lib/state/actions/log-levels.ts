// The levels that `log-levels` messages have set. A message wipes its loggers from the scopes inside
// its own, so the narrowest scope that names a logger is also the latest to have done so.
import type { MessageCall } from '../../protocol/messages.ts';
import type { Draft } from '../model/draft.ts';
import { MAX_LOG_LEVELS_BYTES, MAX_LOGGERS } from '../model/limits.ts';
import type { LogLevels } from '../model/records.ts';
import { bytesOf, type State } from '../model/state.ts';
import { refusal } from '../queries/known.ts';
import { APP, type Levels, levelsOver } from '../queries/log-levels.ts';

/**
 * Sets log levels for the instance, role or app that a message is for. An empty list of changes
 * removes every level.
 */
export function setLevels(draft: Draft, to: MessageCall, changes: Levels): void {
  const scope = to.instance ?? to.role ?? APP;
  const role = draft.get('instances', scope)?.role;
  const changed = new Set(changes.map(([logger]) => logger));
  const untouched = ([logger]: Levels[number]): boolean => changed.size > 0 && !changed.has(logger);
  for (const [key, row] of draft.rows('logLevels')) {
    if (scope !== APP && key !== scope && row.role !== scope) continue;
    putLevels(draft, key, { ...row, levels: row.levels.filter(untouched) });
  }

  const inherited = levelsOver(draft, scope === APP ? [] : [APP, role ?? APP]);
  const removeAll: Levels = [...inherited.keys()].map((logger) => [logger, null]);
  const own = (changed.size > 0 ? changes : removeAll).filter(
    ([logger, level]) => level !== null || inherited.has(logger),
  );
  const levels = [...(draft.get('logLevels', scope)?.levels ?? []), ...own];
  putLevels(draft, scope, { role, levels });
  checkBounds(draft);
}

function putLevels(draft: Draft, scope: string, row: LogLevels): void {
  if (row.levels.length > 0) draft.put('logLevels', scope, row);
  else draft.delete('logLevels', scope);
}

function checkBounds(state: State): void {
  const rows = [...state.rows('logLevels')];
  const loggers = new Set(rows.flatMap(([, { levels }]) => levels.map(([logger]) => logger)));
  if (loggers.size <= MAX_LOGGERS && bytesOf(JSON.stringify(rows)) <= MAX_LOG_LEVELS_BYTES) return;
  throw refusal(
    `A run remembers levels for at most ${MAX_LOGGERS} loggers, in ${MAX_LOG_LEVELS_BYTES} bytes ` +
      'over all roles and instances. Remove some for the whole app first.',
    ['options'],
  );
}
