import { installFromConda } from '../conda.ts';
import type { Progress } from '../maven.ts';

const PACKAGES = ['kubernetes-server=1.34.3', 'etcd=3.4.16', 'openssl=3', 'nss_wrapper=1.1.16'];

/** The folder of the programs. */
export async function installKubernetes(progress: Progress = {}): Promise<string> {
  return `${await installFromConda('kubernetes', PACKAGES, progress)}/bin`;
}

/** The path of `kubectl`, which only some tests need. */
export async function installKubectl(progress: Progress = {}): Promise<string> {
  return `${await installFromConda('kubectl', ['kubernetes-client=1.34.3'], progress)}/bin/kubectl`;
}
