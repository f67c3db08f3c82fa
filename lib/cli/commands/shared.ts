// What the commands that call the API share: their flags, and how a change is reported and awaited.
import type { Command } from 'commander';
import type { Herdwick, Receipt } from '../../client/index.ts';
import { isFinal } from '../../protocol/api.ts';
import { nonEmpty } from '../arguments.ts';
import { CliError, EXIT } from '../exit.ts';
import { print, printJson, printResult, tell } from '../output.ts';
import { displayOf } from '../render/display.ts';
import { type Columns, table } from '../render/table.ts';
import type { Attach, Goal, WaitFlags } from '../wait.ts';

/** Returns a client. Of several local servers, it prefers the one that runs `app`. */
export type Connect = (options: { data?: string }, app?: string) => Promise<Herdwick>;

/** The flags that `clientCommand` adds. */
export interface CommonFlags {
  json?: boolean;
  data?: string;
}

/** The flags of a command that can wait for its change to take effect. */
export type ChangeFlags = CommonFlags & WaitFlags & { wait?: boolean };

/** Adds a command with the flags that all API commands take. */
export function clientCommand(program: Command, usage: string, description: string): Command {
  return program
    .command(usage)
    .description(description)
    .option('--json', "print the API's JSON, and nothing else, on stdout")
    .option('--data <dir>', 'talk to the local server that uses this data folder', nonEmpty);
}

/** Prints a table as a command's result. */
export function printTable<Row>(rows: Row[], columns: Columns<Row>): void {
  print(table(rows, columns, displayOf(process.stdout).colours));
}

/**
 * Prints what a change did and then, if asked, waits for its effect. With `--json` and a wait, only
 * the last status is printed, so that stdout is one document.
 */
export async function conclude(
  attach: Attach,
  change: { reply: object; lines: string[]; goal: Goal },
  options: ChangeFlags,
): Promise<void> {
  if (!options.json) print(change.lines);
  else if (!options.wait) printJson(change.reply);
  if (!options.wait) return;
  const { waitFor } = await import('../wait.ts');
  await waitFor(attach, change.goal, options);
}

/** Concludes a change of the spec. For an app that has ended it is saved, and starts nothing. */
export async function concludeEdit(
  attach: Attach,
  { reply, lines }: { reply: Pick<Receipt, 'name' | 'state'>; lines: string[] },
  options: ChangeFlags,
): Promise<void> {
  const { name, state } = reply;
  if (!isFinal(state)) return conclude(attach, { reply, lines, goal: 'ready' }, options);
  printResult(options, reply, lines);
  const message = `${name} has ended (${state}), so nothing starts. Run \`herdwick start ${name}\`.`;
  if (options.wait) throw new CliError(message, EXIT.refused);
  tell(message);
}
