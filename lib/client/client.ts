import type {
  Applied,
  AppSummary,
  FlexCall,
  HistoryEntry,
  InstanceView,
  LogPage,
  Receipt,
  RestartCall,
  Status,
} from '../protocol/api.ts';
import { Problem } from '../protocol/problem.ts';
import { type Call, type ClientOptions, Transport } from './transport.ts';

type Abortable = { signal?: AbortSignal };
type Paging = Abortable & { after?: string | number; limit?: number };
type Page<Key extends string, Item> = Record<Key, Item[]> & { next?: string };

export type LogQuery = Abortable & {
  instance?: string;
  role?: string;
  container?: string;
  after?: string;
  waitMs?: number;
  tailBytes?: number;
};

/** The HTTP API. Every call has a deadline, is safe against lost replies, and throws `Problem`. */
export class Client {
  readonly #transport: Transport;

  constructor(options: ClientOptions) {
    this.#transport = new Transport(options);
  }

  /** Creates or updates an app. After a dry run, `etag` is that of the spec now stored, if any. */
  async apply(
    document: { name: string },
    { ifMatch, dryRun }: { ifMatch?: string; dryRun?: boolean } = {},
  ): Promise<Applied & { etag?: string }> {
    let retried = false;
    try {
      const { body, etag } = await this.#transport.send<Applied>({
        method: 'PUT',
        path: appPath(document.name),
        query: { dryRun: dryRun || undefined },
        headers: ifMatch === undefined ? {} : { 'if-match': ifMatch },
        body: document,
        onRetry: () => (retried = true),
      });
      return { ...body, etag };
    } catch (error) {
      if (!retried || dryRun || !isProblem(error, 'spec-changed')) throw error;
      // The change that spoiled the ETag may be our own, whose reply was lost.
      const stored = await this.apply(document, { dryRun: true });
      if (stored.plan.action !== 'none') throw error;
      return stored;
    }
  }

  async list(): Promise<AppSummary[]> {
    const apps: AppSummary[] = [];
    let after: string | undefined;
    do {
      const page = await this.#get<Page<'apps', AppSummary>>('/v1/apps', { after });
      apps.push(...page.apps);
      after = page.next;
    } while (after);
    return apps;
  }

  async status(app: string, options: Abortable = {}): Promise<Status> {
    return this.#get(appPath(app), options);
  }

  async instances(
    app: string,
    query: Paging & { role?: string } = {},
  ): Promise<Page<'instances', InstanceView>> {
    return this.#get(`${appPath(app)}/instances`, query);
  }

  /** `after` is a version. With `waitMs`, the server holds the call until there is an entry. */
  async history(
    app: string,
    query: Paging & { waitMs?: number } = {},
  ): Promise<Page<'history', HistoryEntry>> {
    return this.#get(`${appPath(app)}/history`, query);
  }

  async logs(app: string, query: LogQuery = {}): Promise<LogPage> {
    return this.#get(`${appPath(app)}/logs`, query);
  }

  flex(app: string, call: Partial<FlexCall>): Promise<Receipt> {
    return this.#post(app, 'flex', call);
  }

  restart(app: string, call: RestartCall = {}): Promise<Receipt> {
    return this.#post(app, 'restart', call);
  }

  start(app: string): Promise<Receipt> {
    return this.#post(app, 'start');
  }

  stop(app: string): Promise<Receipt> {
    return this.#post(app, 'stop');
  }

  kill(app: string): Promise<Receipt> {
    return this.#post(app, 'kill');
  }

  /** Forgets an app that has ended. */
  async destroy(app: string): Promise<void> {
    let retried = false;
    try {
      const onRetry = (): void => void (retried = true);
      await this.#transport.send({ method: 'DELETE', path: appPath(app), onRetry });
    } catch (error) {
      if (!retried || !isProblem(error, 'not-found')) throw error;
    }
  }

  async #get<Body>(path: string, { signal, ...query }: Paging | LogQuery): Promise<Body> {
    const call: Call = { method: 'GET', path, query, signal };
    return (await this.#transport.send<Body>(call)).body;
  }

  async #post(app: string, action: string, body: object = {}): Promise<Receipt> {
    const headers = { 'idempotency-key': crypto.randomUUID() };
    const call: Call = { method: 'POST', path: `${appPath(app)}/${action}`, headers, body };
    return (await this.#transport.send<Receipt>(call)).body;
  }
}

function appPath(app: string): string {
  // No escaping keeps a URL from reading these as another route.
  if (/^\.{0,2}$/.test(app)) throw new Problem('bad-request', `"${app}" is not an app's name.`);
  return `/v1/apps/${encodeURIComponent(app)}`;
}

function isProblem(error: unknown, kind: Problem['kind']): boolean {
  return error instanceof Problem && error.kind === kind;
}
