// Follows docs/tutorial.md as a reader would: it types each `sh` block into bash, and looks for the
// lines of the `text` block after it in what comes out.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { BIN, ROOT, Sandbox } from '../support/bin.ts';

/** One block of commands, and the output that the page shows for it. */
export interface Step {
  commands: string;
  shown: string;
}

interface Terminal {
  output: string;
  code?: number | string;
  ended: Promise<void>;
  /** Presses Ctrl-C, and waits for the commands to end. */
  interrupt(): Promise<void>;
}

const stepsIn = (text: string): Step[] =>
  [...text.matchAll(/```sh\n(.*?)```(?:\s*```text\n(.*?)```)?/gs)].map(
    ([, commands = '', shown = '']) => ({ commands, shown }),
  );

const [local = '', cluster = ''] = readFileSync(join(ROOT, 'docs/tutorial.md'), 'utf8').split(
  '\n## Move to a real cluster\n',
);
export const LOCAL_STEPS = stepsIn(local);
export const CLUSTER_STEPS = stepsIn(cluster);

/** What differs from run to run. Counts, attempts, revisions and exit codes must be as shown. */
const VARYING = [
  /\d{4}-\d\d-\d\d \d\d:\d\d:\d\d/g, // A time in history.
  /\b(\d+[hms] ?)+\b/g, // An age.
  /\bc-[0-9a-f]+/g, // A container's id.
  /\bhost-\d|\b127(\.\d+){3}/g, // A host.
  /\d+(?= http:)|(?<=#:|http=)\d+/g, // A pid or a port.
];

const linesOf = (text: string): string[] =>
  VARYING.reduce((masked, pattern) => masked.replace(pattern, '#'), text)
    .split('\n')
    .map((line) => line.replace(/\s+/g, ' ').trim())
    .filter((line) => line && line !== '…');

/** The shown lines that the output lacks, in that order. One that ends in `…` is a beginning. */
function missingFrom(output: string, shown: string): string[] {
  const lines = linesOf(output);
  return linesOf(shown).filter((wanted) => {
    const at = lines.findIndex((line) =>
      wanted.endsWith('…') ? line.startsWith(wanted.slice(0, -1)) : line === wanted,
    );
    lines.splice(0, at + 1);
    return at < 0;
  });
}

function type(script: string, cwd: string, env: NodeJS.ProcessEnv): Terminal {
  // It leads a process group, so that Ctrl-C reaches all that it runs and nothing else.
  const child = spawn('bash', ['-ec', `exec 2>&1\n${script}`], {
    cwd,
    env,
    detached: true,
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  const terminal: Terminal = {
    output: '',
    ended: once(child, 'close').then(([code, signal]) => void (terminal.code = code ?? signal)),
    async interrupt() {
      if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid!, 'SIGINT');
      await terminal.ended;
    },
  };
  child.stdout.setEncoding('utf8').on('data', (text) => (terminal.output += text));
  return terminal;
}

/** Installs `herdwick`, and a `curl` made of Node's `fetch`, as `npm test` may need only Node. */
function install(folder: string): void {
  const curl = 'fetch(process.argv[1]).then((reply) => reply.text()).then(console.log)';
  mkdirSync(folder);
  for (const [name, args] of Object.entries({ herdwick: `'${BIN}'`, curl: `-e '${curl}'` })) {
    const script = `#!/bin/sh\nexec '${process.execPath}' ${args} "$@"\n`;
    writeFileSync(join(folder, name), script, { mode: 0o755 });
  }
}

/** A block that changes nothing may be typed again until the app has caught up with the page. */
const onlyLooks = (commands: string): boolean =>
  commands
    .trim()
    .split('\n')
    .every((line) => /^(herdwick (status|history|logs)|curl) /.test(line));

/** Takes the steps in a scratch folder, and fails at the first that does not go as the page says. */
export async function follow(steps: Step[]): Promise<void> {
  const box = new Sandbox();
  const terminals: Terminal[] = [];
  onTestFinished(async () => {
    for (const terminal of terminals.reverse()) await terminal.interrupt();
    await box.close();
  });
  install(join(box.dir, 'bin'));
  const env = { ...box.env, PATH: `${join(box.dir, 'bin')}:${box.env.PATH}` };
  // Each block has a bash of its own, so its variables reach the next one through a file.
  const variables = box.file('variables', '');
  const keep = `. '${variables}'; set -a; trap "export -p > '${variables}'" EXIT\n`;
  const inBox = (text: string): string => text.replaceAll('/tmp/cluster', join(box.dir, 'cluster'));
  let server: Terminal | undefined;

  for (const step of steps) {
    const [commands, shown] = [inBox(step.commands), inBox(step.shown)];
    const open = (...args: Parameters<typeof type>): Terminal => {
      terminals.push(type(...args));
      return terminals.at(-1)!;
    };
    const check = ({ output, code }: Terminal, wanted: number | undefined): void =>
      expect({ code, missing: missingFrom(output, shown) }, `${commands}\n${output}`).toEqual({
        code: wanted,
        missing: [],
      });
    const leaveRunning = async (terminal: Terminal): Promise<Terminal> => {
      const isUpOrOver = (): boolean =>
        terminal.code !== undefined || missingFrom(terminal.output, shown).length === 0;
      await expect.poll(isUpOrOver, { timeout: 600_000 }).toBe(true);
      check(terminal, undefined);
      return terminal;
    };
    const run = async (): Promise<true> => {
      const terminal = open(keep + commands, box.dir, env);
      await terminal.ended;
      check(terminal, Number(/# exits (\d)/.exec(commands)?.[1] ?? 0));
      return true;
    };

    if (commands.startsWith('npm run cluster')) {
      // Maven needs the user's own settings.
      await leaveRunning(open(commands, ROOT, process.env));
    } else if (/^herdwick serve/m.test(commands)) {
      await server?.interrupt();
      server = await leaveRunning(open(commands, box.dir, env));
    } else if (onlyLooks(commands)) {
      await expect.poll(run, { timeout: 120_000, interval: 250 }).toBe(true);
    } else {
      await run();
    }
  }
}
