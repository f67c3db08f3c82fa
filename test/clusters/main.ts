// `npm run cluster`: one subcommand for each kind of cluster.
import { Command, InvalidArgumentError, Option } from 'commander';
import { runInForeground } from './foreground.ts';
import { KubernetesCluster } from './kubernetes/cluster.ts';
import { YarnCluster } from './yarn/cluster.ts';
import { DEFAULT_VERSION } from './yarn/hadoop.ts';
import type { KerberosOptions } from './yarn/secure/realm.ts';
import type { Settings } from './yarn/settings.ts';
import { MAX_SERVERS, ZooKeeperCluster } from './zookeeper/cluster.ts';

function addSetting(text: string, settings: Settings = {}): Settings {
  const [, key, value = ''] = /^([^\s=]+)=(.*)$/s.exec(text) ?? [];
  if (!key) throw new InvalidArgumentError('Write it as KEY=VALUE.');
  return { ...settings, [key]: value };
}

function parseVersion(text: string): string {
  if (/^\d+\.\d+\.\d+[\w.-]*$/.test(text)) return text;
  throw new InvalidArgumentError(`Give a release's full number, such as ${DEFAULT_VERSION}.`);
}

function parseServers(text: string): number {
  if (/^[1-9]$/.test(text) && Number(text) <= MAX_SERVERS) return Number(text);
  throw new InvalidArgumentError(`Give a number from 1 to ${MAX_SERVERS}.`);
}

function parseSeconds(text: string): number {
  if (/^[1-9]\d{0,6}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number of seconds.');
}

const lifetime = (flag: string, what: string): Option =>
  new Option(`${flag} <SECONDS>`, what).argParser(parseSeconds).implies({ kerberos: true });

interface YarnFlags extends KerberosOptions {
  dir: string;
  set?: Settings;
  hadoop: string;
  kerberos?: boolean;
  https?: boolean;
}

const program = new Command('npm run cluster --')
  .description('Starts a real cluster on loopback, and keeps it up until SIGTERM or Ctrl-C.')
  .usage('KIND --dir DIR [options]')
  .helpCommand(false)
  .on('command:*', ([kind]: string[]) => {
    const kinds = program.commands.map((command) => command.name()).join(', ');
    program.error(`error: there is no kind of cluster called "${kind}". The kinds are: ${kinds}.`);
  });

program
  .command('yarn')
  .description('a Hadoop ResourceManager and three NodeManagers')
  .requiredOption('--dir <DIR>', 'holds its files, and `env` once it is ready')
  .option('--set <KEY=VALUE>', 'overrides a Hadoop setting; may be repeated', addSetting)
  .option('--hadoop <VERSION>', 'the release to run', parseVersion, DEFAULT_VERSION)
  .option('--kerberos', 'adds a KDC, with a ticket and a keytab for one user')
  .addOption(lifetime('--ticket-seconds', "the life of the user's tickets"))
  .addOption(lifetime('--renewable-seconds', 'how long a ticket can be renewed for'))
  .addOption(lifetime('--token-seconds', 'the life of a delegation token between renewals'))
  .addOption(lifetime('--token-max-seconds', 'the longest life of a delegation token'))
  .option('--https', "serves the web ports over HTTPS, under the cluster's own CA")
  .action(({ dir, set, hadoop, kerberos, https, ...lifetimes }: YarnFlags) =>
    runInForeground('yarn', dir, (own, progress) =>
      YarnCluster.start(
        own,
        { version: hadoop, set, https, kerberos: kerberos && lifetimes },
        progress,
      ),
    ),
  );

program
  .command('zookeeper')
  .description('a ZooKeeper server, or an ensemble')
  .requiredOption('--dir <DIR>', 'holds its files, and `env` once it is ready')
  .option('--servers <COUNT>', 'how many servers', parseServers, 1)
  .action(({ dir, servers }: { dir: string; servers: number }) =>
    runInForeground('zookeeper', dir, (own, progress) =>
      ZooKeeperCluster.start(own, { servers }, progress),
    ),
  );

program
  .command('kubernetes')
  .description('etcd, an API server, a scheduler and three stand-in nodes')
  .requiredOption('--dir <DIR>', 'holds its files, and `env` once it is ready')
  .action(({ dir }: { dir: string }) =>
    runInForeground('kubernetes', dir, (own, progress) =>
      KubernetesCluster.start(own, {}, progress),
    ),
  );

await program.parseAsync().catch((error: Error) => program.error(`error: ${error.message}`));
