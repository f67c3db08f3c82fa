import { type Command, Option } from 'commander';
import { timeoutOption } from '../arguments.ts';
import { CliError, EXIT } from '../exit.ts';
import { fewInstances } from '../instances.ts';
import { print, printJson, stdoutClosed, tell } from '../output.ts';
import { lookOf, stateWord } from '../render/look.ts';
import { renderStatus } from '../render/status.ts';
import { table } from '../render/table.ts';
import { printable } from '../render/text.ts';
import { elapsed } from '../render/time.ts';
import type { Goal, WaitOptions } from '../wait.ts';
import { clientCommand, type CommonOptions, type Connect } from './shared.ts';

/** About a screenful, for output that goes to no screen. */
const MAX_INSTANCE_ROWS = 50;

export function addList(program: Command, connect: Connect): void {
  clientCommand(program, 'list', 'list the apps').action(async (options: CommonOptions) => {
    const apps = await (await connect(options)).list();
    if (options.json) return printJson({ apps });
    if (apps.length === 0) return tell('There are no apps. Create one with `herdwick apply FILE`.');
    const { colours, now } = lookOf(process.stdout);
    print(
      table(
        apps,
        {
          APP: (app) => app.name,
          STATE: (app) => stateWord(app, colours),
          READY: (app) => `${app.ready}/${app.desired}`,
          CLUSTER: (app) => printable(app.cluster),
          STARTED: (app) => `${elapsed(now - app.startedAt)} ago`,
        },
        colours,
      ),
    );
    // Two apps of a cluster may have been given different ages for the same silence.
    const doubts = new Map(apps.flatMap(({ cluster, stale }) => (stale ? [[cluster, stale]] : [])));
    for (const doubt of doubts.values()) tell(printable(doubt));
  });
}

export function addStatus(program: Command, connect: Connect): void {
  clientCommand(program, 'status <app>', "show an app's problems, roles and instances")
    .option('-w, --watch', 'keep it up to date until the run ends')
    .action(async (app: string, options: CommonOptions & { watch?: boolean }) => {
      const herdwick = await connect(options, app);
      if (options.watch) {
        const { watchRun } = await import('../watch.ts');
        const controller = await herdwick.attach(app);
        const last = await watchRun(controller, { json: options.json, signal: stdoutClosed() });
        if (last.state === 'failed') throw new CliError('', EXIT.failed);
        return;
      }
      const status = await herdwick.status(app);
      if (options.json) return printJson(status);
      const controller = await herdwick.attach({ app, run: status.run });
      const instances = await fewInstances(controller, status, MAX_INSTANCE_ROWS);
      print(renderStatus(status, instances, lookOf(process.stdout)));
    });
}

export function addWait(program: Command, connect: Connect): void {
  clientCommand(program, 'wait <app>', 'wait until an app is ready or has ended')
    .addOption(
      new Option('--for <goal>', 'what to wait for').choices(['ready', 'ended']).default('ready'),
    )
    .addOption(timeoutOption())
    .action(async (app: string, options: CommonOptions & WaitOptions & { for: Goal }) => {
      const { waitFor } = await import('../wait.ts');
      const herdwick = await connect(options, app);
      await waitFor((limit) => herdwick.attach(app, limit), options.for, options);
    });
}
