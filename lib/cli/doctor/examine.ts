// Runs the doctor's checks against each server of a list, and merges what they find.
import { z } from 'zod';
import { Scope } from '../../protocol/access.ts';
import { Health } from '../../protocol/health.ts';
import { parseUrls } from '../../protocol/servers.ts';
import { CliError, EXIT } from '../exit.ts';
import { judgeAgreement } from './agreement.ts';
import { ask, type Located } from './ask.ts';
import { healthFault, urlFault } from './faults.ts';
import { CHECKS, failed, ok, warning, type Finding } from './finding.ts';
import { judgeHealth } from './health.ts';

const Description = z.object({
  info: z.object({ title: z.literal('Herdwick'), version: z.string() }),
});

export interface Examination {
  locate(): Located;
  /** The version of this command, to compare with the server's. */
  version: string;
  /** The time limit of each call. */
  timeoutMs: number;
}

/** Returns at least one finding for each check. A failure skips the checks that depend on it. */
export async function examine(examination: Examination): Promise<Finding[]> {
  let located: Located;
  try {
    located = examination.locate();
  } catch (error) {
    if (!(error instanceof CliError)) throw error;
    return inOrder([settingFault(error)]);
  }
  const urls = parseUrls(located.url) ?? [located.url];
  const healths = new Map<string, Health>();
  const reports = await Promise.all(
    urls.map(async (url) => {
      const found: Finding[] = [];
      const keep = (health: Health): void => void healths.set(url, health);
      for await (const each of findings({ ...located, url }, examination, keep)) found.push(each);
      return inOrder(found);
    }),
  );
  // Servers share a store, so the first of those that get furthest speaks for all.
  const main = reports.toSorted((a, b) => skippedIn(a) - skippedIn(b))[0]!;
  const ofServers = reports.flatMap((report, index) =>
    report === main ? report[0]! : ofAnother(urls[index]!, report, main),
  );
  const served = urls.flatMap((url) =>
    healths.has(url) ? { url, health: healths.get(url)! } : [],
  );
  return [...ofServers, ...inOrder([...main, ...judgeAgreement(served)]).slice(1)];
}

/** Returns the finding for a setting on this machine that prevents any call. */
function settingFault({ exitCode, message }: CliError): Finding {
  if (exitCode !== EXIT.usage) return failed('url', 'No server was found.', message);
  return message.includes('HERDWICK_TOKEN')
    ? failed('token', 'There is no token.', message)
    : failed('url', 'No call was made, as a setting is not valid.', message);
}

const skippedIn = (report: Finding[]): number =>
  report.filter(({ result }) => result === 'skipped').length;

/**
 * Sums up a server other than the main one in one finding. Clients pass over a server that does not
 * work, so that is only a warning.
 */
function ofAnother(url: string, report: Finding[], main: Finding[]): Finding {
  const fault = skippedIn(report) > 0 && report.find(({ result }) => result === 'failed');
  // A fault that all have is the token's or the store's, and is told once, as that.
  if (fault && !main.some(({ detail }) => detail === fault.detail))
    return warning('url', `${url} is of no use. ${fault.detail}`, fault.fix ?? '');
  return report.find(({ check, result }) => check === 'version' && result !== 'ok') ?? report[0]!;
}

/** Sorts findings by check, and marks each check that has none as skipped. */
function inOrder(found: Finding[]): Finding[] {
  return CHECKS.flatMap((check): Finding[] => {
    const all = found.filter((finding) => finding.check === check);
    // A later call can show a fault in what an earlier one found well.
    const overruled = all.length > 1 && ['url', 'version', 'token'].includes(check);
    if (overruled) return all.slice(-1);
    return all.length > 0 ? all : [{ check, result: 'skipped', detail: 'Not checked.' }];
  });
}

/** Checks one server. Each call needs the one before it, so the first failure ends the list. */
async function* findings(
  { url, secret: token, fetch }: Located,
  { version, timeoutMs }: Examination,
  onHealth: (health: Health) => void,
): AsyncGenerator<Finding> {
  // The first call has no token, since this may be anyone's server.
  const described = await ask({ url, timeoutMs, fetch }, '/openapi.json');
  const theirs = Description.safeParse(described.body).data?.info.version;
  if (theirs === undefined) return yield urlFault(url, described);
  yield ok('url', `Herdwick answers at ${url}.`);
  yield theirs === version
    ? ok('version', `The server and this command are both ${version}.`)
    : warning(
        'version',
        `The server is ${theirs}, and this command is ${version}.`,
        'Upgrade the older of the two.',
      );

  const asked = await ask({ url, token, timeoutMs, fetch }, '/v1/token');
  const scope = Scope.safeParse(asked.body).data;
  if (!scope) return yield healthFault(url, asked);
  const apps = scope.apps.includes('*') ? 'every app' : `${scope.apps.join(', ')} only`;
  const until = scope.expiresAt ? `, until ${new Date(scope.expiresAt).toISOString()}` : '';
  yield ok('token', `It is ${scope.name}, with ${scope.access} access to ${apps}${until}.`);

  const answer = await ask({ url, token, timeoutMs, fetch }, '/v1/health');
  const health = Health.safeParse(answer.body).data;
  if (!health) return yield healthFault(url, answer);
  onHealth(health);
  yield* judgeHealth(health, Date.now());
}
