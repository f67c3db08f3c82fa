export const CLIENT_PORT = 2181;

/** The `zoo.cfg` of the server at `host`. Its paths are relative to that server's folder. */
export function serverConfig(host: string, hosts: string[]): string {
  const peers = hosts.map((peer, index) => [`server.${index + 1}`, `${peer}:2888:3888`]);
  const settings = {
    dataDir: './data',
    clientPortAddress: host,
    clientPort: CLIENT_PORT,
    // Sessions last at least two ticks, and expire on a tick.
    tickTime: 500,
    maxSessionTimeout: 60_000,
    // In ticks. They are generous, as a busy machine stalls a JVM for seconds.
    initLimit: 40,
    syncLimit: 10,
    // Every client comes from the same address.
    maxClientCnxns: 0,
    // Written data outlives a kill -9 without it.
    forceSync: 'no',
    // In KiB. By default each start claims 64 MiB of disk.
    preAllocSize: 1024,
    'admin.enableServer': false,
    '4lw.commands.whitelist': 'ruok,srvr,mntr,cons,wchs,wchp',
    ...(hosts.length > 1 && Object.fromEntries(peers)),
  };
  return Object.entries(settings)
    .map(([key, value]) => `${key}=${value}\n`)
    .join('');
}
