import { describeWith } from '../support/prerequisite.ts';
import { YARN } from '../support/yarn.ts';
import { driverContract } from './contract.ts';
import { SharedYarn } from './yarn-cluster.ts';

describeWith(YARN, 'Hadoop 3.5.0', () => {
  const shared = new SharedYarn();
  driverContract(shared.drivers);
});
