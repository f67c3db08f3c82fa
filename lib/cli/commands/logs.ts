import type { Command } from 'commander';
import { followLogs, readLogs } from '../../client/log-pages.ts';
import type { LogPage } from '../../protocol/api.ts';
import { nonEmpty, parseBytes, parseTarget } from '../arguments.ts';
import { drained, outageTeller, print, printJson, stdoutClosed, tell } from '../output.ts';
import { LogLines } from '../render/log-lines.ts';
import { isTerminal, lookOf } from '../render/look.ts';
import { plural, printable } from '../render/text.ts';
import { clientCommand, type CommonOptions, type Connect } from './shared.ts';

interface LogsOptions extends CommonOptions {
  follow?: boolean;
  container?: string;
  tailBytes?: number;
}

export function addLogs(program: Command, connect: Connect): void {
  clientCommand(program, 'logs <app> [role|instance]', "print containers' stdout and stderr")
    .option('-f, --follow', 'keep printing, through replacements, until the run ends')
    .option('--container <id>', 'this container, such as an earlier attempt', nonEmpty)
    .option('--tail-bytes <n>', 'start this far from the end of each stream', parseBytes)
    .action(async (app: string, name: string | undefined, options: LogsOptions) => {
      const { container, tailBytes, follow, json } = options;
      const query = { ...parseTarget(name), container, tailBytes };
      const client = await connect(options, app);
      if (json && !follow) return printJson(await readLogs(client, app, query));

      const { onOutage, recovered } = outageTeller();
      const pages = follow
        ? followLogs(client, app, query, { signal: stdoutClosed(), onOutage })
        : [await readLogs(client, app, query)];
      const printer = logPrinter({ labelled: !query.instance && !container });
      try {
        for await (const page of pages) {
          recovered();
          if (!follow && page.logs.length === 0) tell('There is no output to show.');
          if (!json) printer.page(page);
          else if (page.logs.length > 0) printJson(page, { oneLine: true });
          await drained();
        }
      } finally {
        printer.flush();
      }
    });
}

function logPrinter({ labelled }: { labelled: boolean }): {
  page(page: LogPage): void;
  flush(): void;
} {
  const { cyan } = lookOf(process.stdout).colours;
  const lines = new LogLines();
  const attempts = new Map<string, number>();
  let labelWidth = 0;
  let omittedTold = false;

  const show = (whole: ReturnType<LogLines['flush']>): void =>
    print(
      whole.flatMap(({ instance, text }) => {
        const label = labelled ? `${cyan(`${instance.padEnd(labelWidth)} |`)} ` : '';
        // A file or a pipe gets the text as it was written.
        const parts = isTerminal(process.stdout)
          ? printable(text.replace(/\r$/, '')).split('\n')
          : [text];
        return parts.map((part) => label + part);
      }),
    );
  const flush = (): void => show(lines.flush());

  const page = ({ logs, omitted }: LogPage): void => {
    if (omitted > 0 && !omittedTold) {
      tell(`Left out: ${plural(omitted, 'more instance')}. Name a role or an instance.`);
      omittedTold = true;
    }
    // After a quiet spell, an unfinished line is more likely a prompt than half of a write.
    if (logs.length === 0) flush();
    labelWidth = Math.max(labelWidth, ...logs.map(({ instance }) => instance.length));
    for (const entry of logs) {
      const { instance, attempt, skipped } = entry;
      const known = attempts.get(instance) ?? attempt;
      if (attempt > known) tell(`${instance} was replaced: this is attempt ${attempt}.`);
      attempts.set(instance, Math.max(known, attempt));
      if (skipped) tell(`${instance}: the size cap dropped ${plural(skipped, 'byte')} here.`);
      show(lines.add(entry));
    }
  };
  return { page, flush };
}
