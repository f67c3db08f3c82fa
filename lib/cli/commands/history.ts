import type { Command } from 'commander';
import type { Client } from '../../client/client.ts';
import { follow } from '../../client/follow.ts';
import type { HistoryEntry } from '../../protocol/api.ts';
import { drained, outageTeller, print, printJson, stdoutClosed } from '../output.ts';
import { renderEntry } from '../render/history.ts';
import { lookOf } from '../render/look.ts';
import { clientCommand, type CommonOptions, type Connect } from './shared.ts';

export function addHistory(program: Command, connect: Connect): void {
  clientCommand(program, 'history <app>', 'show what happened to an app, and why')
    .option('-f, --follow', 'keep printing until the run ends')
    .action(async (app: string, options: CommonOptions & { follow?: boolean }) => {
      await showHistory(await connect(options, app), app, options);
    });
}

async function showHistory(
  client: Client,
  app: string,
  options: { json?: boolean; follow?: boolean },
): Promise<void> {
  const { onOutage, recovered } = outageTeller();
  const updates = follow(client, await client.status(app), {
    historyAfter: 0,
    signal: stdoutClosed(),
    onOutage,
  });
  for await (const { entries } of updates) {
    recovered();
    if (!options.json) printEntries(entries);
    else if (!options.follow) printJson({ history: entries });
    else if (entries.length > 0) printJson({ history: entries }, { oneLine: true });
    if (!options.follow) return;
    await drained();
  }
}

function printEntries(entries: HistoryEntry[]): void {
  const look = lookOf(process.stdout);
  print(entries.flatMap((entry) => renderEntry(entry, look, { dated: true })));
}
