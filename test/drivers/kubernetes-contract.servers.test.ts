import { KUBERNETES } from '../support/kubernetes.ts';
import { describeWith } from '../support/prerequisite.ts';
import { driverContract } from './contract.ts';
import { SharedKubernetes } from './kubernetes-cluster.ts';

describeWith(KUBERNETES, 'Kubernetes', () => {
  driverContract(new SharedKubernetes().drivers, { sharesDownloads: false });
});
