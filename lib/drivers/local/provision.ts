// Turns a launch into the wrapper's script, and into what may be written down about it.
import { dirname, join } from 'node:path';
import type { CommandOf, RunRef } from '../../protocol/rm.ts';
import { quoted } from '../kit/shell.ts';
import { filesScript } from '../kit/shipping/files.ts';
import { WORK_FOLDER } from '../kit/shipping/tools.ts';
import { launchEnvironment, type ReadSecret } from '../kit/shipping/variables.ts';
import { newMark } from '../supervisor/mark.ts';
import { assignments, attendedScript } from '../supervisor/script.ts';
import { shellSource } from '../supervisor/source.ts';
import { DataFolder } from './data.ts';
import type { ContainerRecord, LaunchRecord } from './record.ts';

const HOOKS = shellSource(new URL('./hooks.sh', import.meta.url));

export interface Means {
  /** The driver's folder. */
  dir: string;
  /** What every container inherits. */
  env: Record<string, string>;
  secret(run: RunRef, name: string): ReturnType<ReadSecret>;
}

export interface Provision {
  script: string;
  launch: Omit<LaunchRecord, 'wrapper'>;
  /** By variable. They are in the script, and must go nowhere else. */
  secretEnv: Record<string, string>;
}

export function downloadsFolder(dir: string, { app, run }: RunRef): string {
  return join(dir, 'downloads', encodeURIComponent(`${app}@${run}`));
}

export function imageNotice(image: string): string {
  return `The local driver runs no images, so the command runs on this machine and not in ${image}.`;
}

/** Throws, with the message for its ending, if the container cannot be given what it needs. */
export function provision(
  order: CommandOf<'launch'>,
  record: ContainerRecord,
  folder: string,
  means: Means,
): Provision {
  const { command, files = [], image, secrets, graceMs, stopSignal, ready } = order;
  const data = order.data ? new DataFolder(means.dir, record) : undefined;
  data?.make(order.hadData === true);
  const {
    env: own,
    plain,
    secretEnv,
  } = launchEnvironment(
    { ...order, env: { ...order.env, ...extended(order, means.env) } },
    data?.path,
    (name) => means.secret(record, name),
  );
  const site = { cache: quoted(downloadsFolder(means.dir, record)), hadoop: false };
  const ships = files.length > 0 || undefined;
  const settings = {
    notice: image === undefined ? '' : imageNotice(image),
    shipping: ships ? filesScript(files, own, site) : '',
    ...(ships && { folder, work: WORK_FOLDER, path: means.env.PATH ?? '' }),
  };
  const mark = newMark();
  return {
    script: attendedScript({
      command,
      env: { ...means.env, ...own },
      mark,
      heldFolder: data && dirname(data.path),
      hooks: `${assignments(settings)}\n${HOOKS}`,
    }),
    launch: {
      mark,
      graceMs,
      stopSignal,
      ready,
      secrets,
      ships,
      env: ready?.command ? { ...means.env, ...plain } : undefined,
    },
    secretEnv,
  };
}

/** The values of the variables that name themselves. */
function extended({ extend = {} }: CommandOf<'launch'>, inherited: Means['env']): Means['env'] {
  const values = Object.entries(extend).map(([name, pieces]) => [
    name,
    pieces.join(Object.hasOwn(inherited, name) ? inherited[name] : ''),
  ]);
  return Object.fromEntries(values);
}
