import { expect, it } from 'vitest';
import { APPS, SharedKubernetes } from '../../drivers/kubernetes/cluster.ts';
import { KUBELET } from '../../support/kubernetes.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { json, specFile } from '../workers.ts';
import {
  asGangByAddress,
  EXAMPLE,
  leavesNothing,
  rallied,
  serveFor,
  startSidecar,
} from './site.ts';

describeWith(KUBELET, 'herdwick on the real kubelet', () => {
  const shared = new SharedKubernetes({ kubelet: true });

  it("runs the example, whose roles hear each other at their pods' addresses", async () => {
    const { client } = await serveFor(shared);
    await startSidecar(shared);
    await json('apply', specFile({ ...asGangByAddress(EXAMPLE), image: 'localhost/busybox:1' }));
    const pods = await rallied(shared, 1, 1);

    await shared.api('DELETE', `${APPS}/pods/${pods['pong-0'].metadata.name}`);
    await rallied(shared, 2, 2);
    expect((await client.status('rally')).roles).toMatchObject({
      ping: { started: 2, failed: 0, preempted: 0 },
      pong: { started: 2, failed: 0, preempted: 1 },
    });
    await json('stop', 'rally');
    await leavesNothing(shared);
  });
});
