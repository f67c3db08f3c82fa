import { createHash } from 'node:crypto';

/** What a reference to a large role gives on Kubernetes, cut to this many bytes. */
export function addressList(bytes) {
  let list = '';
  for (let n = 0; list.length < bytes; n++) {
    const port = 20_000 + (createHash('md5').update(String(n)).digest().readUInt16BE() % 10_000);
    list += `db-${n}.shop-32f5284202ad.apps.svc:${port},`;
  }
  return list.slice(0, bytes);
}
