// Gives one run's containers what the token file holds, and tells of those that fall behind. Each
// says which version it has, so nothing but the keys has to pass to a successor.
import { EventEmitter } from 'node:events';
import { pause } from '../../base/clock.ts';
import type { ContainerCall } from '../../protocol/driver.ts';
import type { Checkpoint } from './checkpoint.ts';
import type { Container } from './container.ts';
import type { Containers } from './containers.ts';
import { type Credentials, writeCredentials } from './hadoop/credentials.ts';
import { passedOn } from './node/launch.ts';
import { type LaunchTokens, PATIENCE_MS } from './node/token-fetcher.ts';
import { makeKeys, sealTokens, type TokenKeys, versionOf } from './node/token-seal.ts';
import { someOf } from './silent-nodes.ts';
import type { TokenWatch } from './token-watch.ts';

const NO_FILE =
  "This run's containers were given tokens, and will get no new ones: " +
  'this sidecar has no HADOOP_TOKEN_FILE_LOCATION.';

interface Owner {
  closed: AbortSignal;
  warn(message: string): void;
  containers: Pick<Containers, 'all' | 'get'>;
}

/** One version of the token file, as containers get it. */
interface TokenSet {
  source: Credentials;
  credentials: Credentials;
  version: string;
  sealed: string;
}

/** One run's tokens. A container gets them at its launch, and then asks the sidecar for newer ones. */
export class RunTokens {
  readonly #changes = new EventEmitter().setMaxListeners(0);
  #tokenSet?: TokenSet;
  /** The version that each container's last call said that it has. */
  readonly #held = new WeakMap<Container, string>();
  #behindSince = new Map<Container, number>();
  /** The version that the last warning was about. */
  #warnedOf?: string;

  /**
   * Returns a run's tokens, unless there is no token file. The keys are stored by the run's next
   * commit.
   */
  static open(
    watch: TokenWatch | undefined,
    checkpoint: Checkpoint,
    owner: Owner,
  ): RunTokens | undefined {
    const stored = checkpoint.get('token-keys');
    if (!watch) return void (stored && owner.warn(NO_FILE));
    const keys = stored ?? makeKeys();
    checkpoint.put('token-keys', '', keys);
    return new RunTokens(watch, keys, owner);
  }

  private constructor(
    private readonly watch: TokenWatch,
    private readonly keys: TokenKeys,
    private readonly owner: Owner,
  ) {
    const looked = (source: Credentials): void => this.#review(this.#tokenSetOf(source));
    watch.follow({ looked, warn: owner.warn }, owner.closed);
    owner.closed.addEventListener('abort', () => this.#changes.emit('change'));
  }

  forLaunch(): LaunchTokens {
    const { credentials, version } = this.#tokenSetOf(this.watch.file.current());
    return { credentials, version, keys: this.keys };
  }

  /** Returns the sealed tokens that replace the version `held`, or waits for there to be some. */
  async newer({ container, query, waitMs, signal }: ContainerCall): Promise<string | undefined> {
    const { held = '' } = query;
    const caller = this.owner.containers.get(container);
    if (caller) this.#held.set(caller, held);
    const tokenSet = (): TokenSet => this.#tokenSet ?? this.#tokenSetOf(this.watch.file.current());
    if (tokenSet().version === held && !this.owner.closed.aborted) {
      let wake = (): void => {};
      const changed = new Promise<void>((resolve) => (wake = resolve));
      this.#changes.on('change', wake);
      await pause(this.watch.clock, waitMs, signal, changed);
      this.#changes.off('change', wake);
    }
    const { version, sealed } = tokenSet();
    return version === held ? undefined : sealed;
  }

  #tokenSetOf(source: Credentials): TokenSet {
    if (this.#tokenSet?.source === source) return this.#tokenSet;
    const credentials = passedOn(source);
    const file = writeCredentials(credentials);
    const version = versionOf(file, this.keys);
    this.#tokenSet = { source, credentials, version, sealed: sealTokens(file, this.keys) };
    this.#changes.emit('change');
    return this.#tokenSet;
  }

  /**
   * Warns of containers that lack this version. One that has never called counts, so a closed route
   * shows before the first change.
   */
  #review({ credentials, version }: TokenSet): void {
    const now = this.watch.clock.elapsed();
    const running = this.owner.containers.all.filter(({ started, dying }) => started && !dying);
    const wanted = credentials.tokens.size + credentials.secrets.size > 0;
    const behind = running.filter((each) => wanted && this.#held.get(each) !== version);
    this.#behindSince = new Map(behind.map((each) => [each, this.#behindSince.get(each) ?? now]));
    const late = [...this.#behindSince]
      .filter(([, since]) => now - since >= PATIENCE_MS)
      .map(([{ id }]) => id);
    if (late.length > 0 && this.#warnedOf !== version) this.owner.warn(lateWarning(late));
    if (late.length === 0 && this.#warnedOf) this.owner.warn('No container lacks its tokens now.');
    this.#warnedOf = late.length > 0 ? version : undefined;
  }
}

function lateWarning(late: string[]): string {
  return (
    `For ${PATIENCE_MS / 1000} s, ${someOf(late)} did not confirm ` +
    "the token file's present tokens. To take them, a container needs openssl, and to " +
    'reach the sidecar (see --listen and --advertise). Its stderr says what failed.'
  );
}
