import { describeWith } from '../../../support/prerequisite.ts';
import { YARN } from '../../../support/yarn.ts';
import { nodeSuite } from './suite.ts';

describeWith(YARN, 'on a NodeManager of 3.5.0', () => nodeSuite('3.5.0'));
