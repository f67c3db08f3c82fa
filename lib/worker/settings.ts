// Reads and checks the variables that Herdwick gives a container.
import { z } from 'zod';
import { decode, isSegment } from '../zookeeper/layout.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

/** Log levels by logger, with `root` for all. */
export type LogLevels = Readonly<Record<string, string>>;

export interface Settings {
  cluster: string;
  app: string;
  run: string;
  role: string;
  index: number;
  count: number;
  instance: string;
  attempt: number;
  host: string;
  address: string;
  sidecar: string;
  token: string;
  zookeeper?: string;
  zookeeperAuth?: string;
  /** The levels at the container's launch, which include those set by earlier messages. */
  logLevels: LogLevels;
  /** The spec's own levels, to which a reset goes back. */
  specLogLevels: LogLevels;
  tokenFile?: string;
}

/** An http:// or https:// URL with no user or password. */
export const HttpUrl = z.url({ protocol: /^https?$/ }).refine((url) => !url.includes('@'));

const Name = z.string().refine(isSegment);
const Whole = z
  .string()
  .regex(/^\d{1,9}$/)
  .transform(Number);
const LevelsByLogger = z.record(z.string(), z.string());
const Levels = z
  .string()
  .transform((text) => decode(LevelsByLogger, text))
  .pipe(LevelsByLogger);

/** Returns the settings, or throws an error that names the variable at fault. */
export function readSettings(env: Environment): Settings {
  // No error quotes a value, as some are secrets.
  const read = <Value>(name: string, schema: z.ZodType<Value>, shape: string): Value => {
    const text = env[`HERDWICK_${name}`] || undefined;
    const { success, data } = schema.safeParse(text);
    if (success) return data;
    throw new Error(
      text === undefined
        ? `HERDWICK_${name} is not set. herdwick/worker runs in a container that Herdwick started.`
        : `HERDWICK_${name} must be ${shape}.`,
    );
  };
  const name = 'a name of letters, digits, _ and -';
  const whole = 'a whole number';
  const auth = z.string().regex(/^[^:]+:./);
  const levels = 'JSON such as {"root":"debug"}';
  const root = read('LOG_LEVEL', z.string().toLowerCase().optional(), 'text');
  const logLevels = { ...(root && { root }), ...read('LOG_LEVELS', Levels.default({}), levels) };
  return {
    app: read('APP', Name, name),
    run: read('RUN', Name, name),
    cluster: read('CLUSTER', Name.default('default'), name),
    role: read('ROLE', Name, name),
    index: read('INDEX', Whole, whole),
    count: read('COUNT', Whole, whole),
    instance: read('INSTANCE', Name, name),
    attempt: read('ATTEMPT', Whole.pipe(z.int().positive()), `${whole} from 1`),
    host: read('HOST', z.string(), 'text'),
    address: read('ADDRESS', z.string(), 'text'),
    sidecar: read('SIDECAR', HttpUrl, 'an http:// or https:// URL with no user or password'),
    token: read('WORKER_TOKEN', z.string().regex(/^[!-~]+$/), 'printable ASCII with no spaces'),
    zookeeper: read('ZOOKEEPER', z.string().optional(), 'text'),
    zookeeperAuth: read('ZOOKEEPER_AUTH', auth.optional(), 'user:password'),
    logLevels,
    specLogLevels: read('SPEC_LOG_LEVELS', Levels.default(logLevels), levels),
    tokenFile: env.HADOOP_TOKEN_FILE_LOCATION || undefined,
  };
}
