import { SharedKubernetes } from '../../drivers/kubernetes/cluster.ts';
import { KUBERNETES } from '../../support/kubernetes.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { goingBack } from '../went-back.ts';
import { box } from '../workers.ts';
import { clearAfterTest } from './site.ts';

describeWith(KUBERNETES, 'a store that goes back, on Kubernetes', () => {
  const shared = new SharedKubernetes();
  goingBack(() => {
    clearAfterTest(shared);
    box.env.KUBECONFIG = shared.cluster.sidecarKubeconfig;
    return ['--driver', 'kubernetes'];
  });
});
