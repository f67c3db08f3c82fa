import type { VNode } from 'preact';
import type { RoleStatus, SlowVerdict } from '../protocol/api.ts';
import { Age, Bar, number, Section, Table } from './parts.tsx';
import { linkTo } from './route.ts';
import { span } from './time.ts';
import type { View } from './view.ts';

const SHOWN_VERDICTS = 20;

/** Only the counts that are not zero, so that they stand out. */
function countsOf(role: RoleStatus): { now: string; past: string } {
  const { requested, starting, running, ready, releasing, outdated, failed, preempted, lost } =
    role;
  const delayed = role.waits.find(({ kind }) => kind === 'backoff')?.count ?? 0;
  const waiting = role.waiting + requested - delayed;
  const list = (counts: Record<string, number>): string =>
    Object.entries(counts)
      .flatMap(([word, count]) => (count > 0 ? `${number(count)} ${word}` : []))
      .join(', ');
  return {
    now: list({ delayed, waiting, starting, 'not ready': running - ready, releasing, outdated }),
    past: list({ failed, preempted, lost }),
  };
}

function progressOf({ progress }: RoleStatus): string {
  if (!progress) return '';
  const { units, total, rate, timeLeftMs } = progress;
  const done = total ? `${Math.floor((100 * units) / total)}% done` : `${number(units)} units`;
  const parts = [done, rate && `${number(rate)}/s`, timeLeftMs && `${span(timeLeftMs)} left`];
  return parts.filter(Boolean).join(', ');
}

export function Roles({ status, ask }: View): VNode {
  return (
    <section class="card" aria-label="Roles">
      <ul class="roles">
        {Object.entries(status.roles).map(([role, each]) => {
          const { now, past } = countsOf(each);
          const { desired } = each;
          return (
            <li key={role}>
              <b>{role}</b>
              <Bar {...each} />
              <p class="muted">
                {[now, progressOf(each), past && `${past} in this run`].filter(Boolean).join(' · ')}
              </p>
              {ask && (
                <div class="tools">
                  <button
                    aria-label={`Flex ${role}`}
                    onClick={() => ask({ verb: 'flex', role, desired })}
                  >
                    Flex
                  </button>
                  <button
                    aria-label={`Restart ${role}`}
                    onClick={() => ask({ verb: 'restart', role })}
                  >
                    Restart
                  </button>
                </div>
              )}
            </li>
          );
        })}
      </ul>
    </section>
  );
}

const OUTCOMES: Record<SlowVerdict['action'], string> = {
  replaced: 'Replaced',
  observed: 'Only observed',
  withheld: 'Left alone',
};

export function Verdicts({ status, instance }: View & { instance?: string }): VNode | null {
  const verdicts = Object.values(status.roles)
    .flatMap((role) => role.verdicts)
    .filter((verdict) => !instance || verdict.instance === instance)
    .sort((a, b) => b.at - a.at);
  if (verdicts.length === 0) return null;
  return (
    <Section title="Slow workers">
      <Table heads={['Instance', 'Host', 'Finding', 'Verdict', 'When']}>
        {verdicts.slice(0, SHOWN_VERDICTS).map((verdict) => (
          <tr>
            <th scope="row">
              <a href={linkTo({ app: status.name, instance: verdict.instance })}>
                {verdict.instance}
              </a>
              <small>attempt {verdict.attempt}</small>
            </th>
            <td>{verdict.host}</td>
            <td class="prose">
              {verdict.reason}
              <small>{verdict.policy} policy</small>
            </td>
            <td class={verdict.why && 'prose'}>
              <b>{OUTCOMES[verdict.action]}</b>
              <small>{verdict.why}</small>
            </td>
            <td class="muted">
              <Age at={verdict.at} /> ago
            </td>
          </tr>
        ))}
      </Table>
    </Section>
  );
}
