// What a run's status must admit although nothing waits. Each `caveat` event replaces the last whole,
// so all that has to be said is put together here.
import type { RunListener } from '../../protocol/driver.ts';
import type { Container } from './container.ts';
import { someOf } from './silent-nodes.ts';

/** Reports one run's caveats whenever their text changes. */
export class Caveats {
  #noHolder?: string;
  #unseen?: string;
  /** The first report is always made, as it withdraws what an earlier sidecar said. */
  #reported?: string;

  constructor(private readonly listener: Pick<RunListener, 'report'>) {}

  noHolder(reason: string): void {
    this.#noHolder = `This run has no holder, so YARN ends it if no sidecar serves it for the AM expiry. ${reason}`;
    this.#report();
  }

  /** Names the nodes whose containers keep a verdict that may no longer hold. */
  survey(containers: Pick<Container, 'unseen' | 'record'>[]): void {
    const hosts = containers.filter(({ unseen }) => unseen).map(({ record }) => record.host);
    this.#unseen =
      hosts.length === 0
        ? undefined
        : `The sidecar cannot reach the NodeManager at ${someOf([...new Set(hosts)].sort())}, so it does not ` +
          'know whether the containers there are ready. They keep their last verdict.';
    this.#report();
  }

  #report(): void {
    const text = [this.#unseen, this.#noHolder].filter(Boolean).join(' ');
    if (text === this.#reported) return;
    this.#reported = text;
    this.listener.report({ type: 'caveat', text: text || undefined });
  }
}
