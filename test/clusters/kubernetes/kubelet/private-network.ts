// A kubelet's bridge and addresses must never be put on the machine's own network. So the whole
// test process runs in a network namespace with no way in or out, and the node joins it there.
import { execFileSync } from 'node:child_process';
import { readlinkSync } from 'node:fs';

/** Holds the namespace's identity, so it means nothing to a process in another. */
const MARK = 'HERDWICK_PRIVATE_NETWORK';
const ENTER = `ip link set lo up && export ${MARK}="$(readlink /proc/self/ns/net)" && exec "$@"`;

export const IS_PRIVATE = `test "$${MARK}" = "$(readlink /proc/self/ns/net)"`;

/** The same command, in a new network that has only loopback. Nothing can be fetched from there. */
export function inPrivateNetwork(argv: string[]): [string, ...string[]] {
  return ['unshare', '--net', 'sh', '-c', ENTER, 'sh', ...argv];
}

export function assertPrivateNetwork(): void {
  if (process.env[MARK] === readlinkSync('/proc/self/ns/net')) return;
  throw new Error('A real kubelet needs a private network, which `npm run test:kubelet` gives.');
}

/** The pods' network. Its addresses mirror the cluster's own in 127/8, so no other has them. */
export class Bridge {
  readonly name: string;
  readonly address: string;
  readonly subnet: string;
  readonly #mac: string;
  #exists = false;

  constructor(loopbackAddress: string) {
    const bytes = loopbackAddress.split('.').slice(1, 3).map(Number);
    this.name = `pods-${bytes.join('-')}`;
    this.address = `10.${bytes.join('.')}.1`;
    this.subnet = `10.${bytes.join('.')}.0/24`;
    this.#mac = [2, 0, 10, ...bytes, 1].map((byte) => byte.toString(16).padStart(2, '0')).join(':');
  }

  create(): void {
    assertPrivateNetwork();
    // Without a MAC address of its own it takes a port's, which changes as pods come and go.
    ip('link', 'add', this.name, 'address', this.#mac, 'up', 'type', 'bridge');
    this.#exists = true;
    ip('address', 'add', `${this.address}/24`, 'dev', this.name);
  }

  remove(): void {
    if (this.#exists) ip('link', 'delete', this.name);
    this.#exists = false;
  }
}

const ip = (...args: string[]): void => void execFileSync('ip', args, { stdio: 'pipe' });
