// Instances by host. The server finds and pages them, so the page is the same size for any app.
import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { HostGroup, HostPage, Standing } from '../protocol/overview.ts';
import { useVersioned } from './live.ts';
import { number, Refused, Section, wordFor } from './parts.tsx';
import { linkTo } from './route.ts';
import type { View } from './view.ts';

const PAGE_HOSTS = 12;
const TYPING_MS = 200;

/** Few enough to be shown with their names. */
const MAX_NAMED = 60;

/** Among more than that, each host still names its first problems. */
const NAMED_PROBLEMS = 3;
const PROBLEMS: Standing[] = ['failed', 'delayed', 'waiting', 'unready'];

const LEGEND: Standing[] = [
  'ready',
  'succeeded',
  'starting',
  'unready',
  'waiting',
  'delayed',
  'failed',
  'releasing',
  'stopped',
];

interface Query {
  find?: string;
  standing?: Standing;
  offset: number;
}

export function Hosts({ api, status }: View): VNode {
  // Kept in the browser's history, so that Back from an instance returns to the same search.
  const [{ find = '', standing, offset }, setQuery] = useState<Query>(
    history.state ?? { offset: 0 },
  );
  useEffect(() => history.replaceState({ find, standing, offset }, ''), [find, standing, offset]);
  const [typed, setTyped] = useState(find);
  const refine = (change: Partial<Query>): void =>
    setQuery((query) => ({ ...query, offset: 0, ...change }));
  useEffect(() => {
    const timer = setTimeout(
      () => typed.trim() === find || refine({ find: typed.trim() }),
      TYPING_MS,
    );
    return () => clearTimeout(timer);
  }, [typed]);

  const live = useVersioned<HostPage>([find, standing, offset], status.version, (_, signal) =>
    api.get(`apps/${status.name}/hosts`, { find, standing, offset, limit: PAGE_HOSTS }, signal),
  );
  const { hosts = [], total = 0, standings = {} } = live.data ?? {};
  // The app may shrink under a later page.
  useEffect(() => {
    if (live.data && offset > 0 && offset >= total) refine({});
  }, [live.data]);
  const named = hosts.reduce((sum, { count }) => sum + count, 0) <= MAX_NAMED;

  const search = (
    <input
      type="search"
      aria-label="Find an instance or a host"
      placeholder="Find an instance or a host"
      maxLength={255}
      value={typed}
      onInput={(event) => setTyped(event.currentTarget.value)}
    />
  );
  return (
    <Section title="Instances" tools={search}>
      <Refused live={live} />
      <div class="legend" role="group" aria-label="Show only">
        {LEGEND.filter((each) => standings[each] || each === standing).map((each) => (
          <button
            key={each}
            class={`is-${each}`}
            aria-pressed={each === standing}
            onClick={() => refine({ standing: each === standing ? undefined : each })}
          >
            {number(standings[each] ?? 0)} {wordFor(each).toLowerCase()}
          </button>
        ))}
      </div>
      <ul class="hosts">
        {hosts.map((group) => (
          <Host key={group.host ?? ''} app={status.name} {...{ group, named }} onPick={setTyped} />
        ))}
      </ul>
      {live.data && total === 0 && (
        <p class="empty">{find || standing ? 'No instance matches.' : 'No instances.'}</p>
      )}
      {total > PAGE_HOSTS && (
        <footer>
          <span class="muted">
            {number(offset + 1)} to {number(Math.min(total, offset + PAGE_HOSTS))} of{' '}
            {number(total)}, problems first
          </span>
          <button disabled={offset === 0} onClick={() => refine({ offset: offset - PAGE_HOSTS })}>
            Previous
          </button>
          <button
            disabled={offset + PAGE_HOSTS >= total}
            onClick={() => refine({ offset: offset + PAGE_HOSTS })}
          >
            Next
          </button>
        </footer>
      )}
    </Section>
  );
}

function Host(props: {
  app: string;
  group: HostGroup;
  named: boolean;
  onPick(host: string): void;
}): VNode {
  const { app, named, onPick } = props;
  const { host, trouble, count, instances } = props.group;
  return (
    <li>
      <div>
        {host === null ? (
          <i>No host</i>
        ) : (
          <button class="link" title="Show only this host" onClick={() => onPick(host)}>
            {host}
          </button>
        )}
        {trouble && <small class="trouble">{trouble}</small>}
      </div>
      <div class="chips" onKeyDown={moveFocus}>
        {instances.map(({ name, standing }, at) => {
          const label = `${name}: ${wordFor(standing).toLowerCase()}`;
          return (
            <a
              key={name}
              class={`is-${standing}`}
              href={linkTo({ app, instance: name })}
              title={label}
              aria-label={label}
              tabIndex={named || at === 0 ? 0 : -1}
            >
              {(named || (at < NAMED_PROBLEMS && PROBLEMS.includes(standing))) && name}
            </a>
          );
        })}
        {count > instances.length && <small>and {number(count - instances.length)} more</small>}
      </div>
    </li>
  );
}

/** Tab goes from host to host, and the arrow keys along one. */
function moveFocus({ key, target }: KeyboardEvent): void {
  const { nextElementSibling, previousElementSibling } = target as HTMLElement;
  const to = { ArrowRight: nextElementSibling, ArrowLeft: previousElementSibling }[key];
  (to as HTMLElement | null | undefined)?.focus();
}
