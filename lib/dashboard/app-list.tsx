import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { pause, systemClock } from '../base/clock.ts';
import { CONDITIONS } from '../protocol/condition.ts';
import type { AppOverview } from '../protocol/overview.ts';
import type { Api } from './api.ts';
import { useLive } from './live.ts';
import { Badge, Bar, counted, number, Outage, plain, wordFor } from './parts.tsx';
import { linkTo } from './route.ts';

const SHOWN = 100;

/** Nothing tells of a change to any app, and each costs reads, so a long list is read less often. */
const restMs = (apps: number): number => Math.max(3_000, 100 * apps);

async function readAll(api: Api, signal: AbortSignal): Promise<AppOverview[]> {
  const all: AppOverview[] = [];
  for (let after: string | undefined = ''; after !== undefined;) {
    const page: { apps: AppOverview[]; next?: string } = await api.get(
      'overview',
      { after },
      signal,
    );
    all.push(...page.apps);
    after = page.next;
  }
  return all.sort((a, b) => CONDITIONS.indexOf(a.condition) - CONDITIONS.indexOf(b.condition));
}

export function AppList({ api }: { api: Api }): VNode {
  const [find, setFind] = useState('');
  const live = useLive<AppOverview[]>(
    [],
    (_, signal) => readAll(api, signal),
    (apps, signal) => pause(systemClock, restMs(apps.length), signal),
  );
  const apps = live.data;
  if (!apps) return <Outage live={live} />;

  const part = find.trim().toLowerCase();
  const found = apps.filter((app) => `${app.name} ${app.cluster} ${app.condition}`.includes(part));
  const tally = CONDITIONS.flatMap((condition) => {
    const { length } = apps.filter((app) => app.condition === condition);
    return length > 0 ? `${number(length)} ${wordFor(condition).toLowerCase()}` : [];
  });
  return (
    <>
      <Outage live={live} />
      <header class="title">
        <div>
          <h1>Apps</h1>
          <p class="muted">{tally.join(' · ')}</p>
        </div>
        <input
          type="search"
          aria-label="Find an app"
          placeholder="Name, cluster or status"
          value={find}
          onInput={(event) => setFind(event.currentTarget.value)}
        />
      </header>
      <div class="card">
        <ul class="apps">
          {found.slice(0, SHOWN).map((app) => (
            <li key={app.name}>
              <div>
                <a href={linkTo({ app: app.name })}>{app.name}</a>
                <small>{app.cluster}</small>
              </div>
              <Badge word={app.condition} />
              <Bar {...app} />
              <p class="muted">{plain(app.reason ?? '')}</p>
            </li>
          ))}
        </ul>
        {apps.length === 0 && (
          <p class="empty">
            No apps yet. Start one with <code>herdwick apply FILE</code>.
          </p>
        )}
        {apps.length > 0 && found.length === 0 && <p class="empty">No app matches.</p>}
        {found.length > SHOWN && (
          <p class="empty">
            And {counted(found.length - SHOWN, 'more app')}. Find one by its name.
          </p>
        )}
      </div>
    </>
  );
}
