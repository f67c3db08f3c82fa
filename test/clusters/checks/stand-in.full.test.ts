import { afterAll, beforeAll } from 'vitest';
import { KUBERNETES, startKubernetes } from '../../support/kubernetes.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { podCases } from './pod-cases.ts';

describeWith(KUBERNETES, 'a stand-in node, like the real kubelet', () => {
  let cluster;
  beforeAll(async () => void (cluster = await startKubernetes({ nodes: 1, fixedGrace: true })));
  afterAll(() => cluster?.close());
  podCases(() => cluster);
});
