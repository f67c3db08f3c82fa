import { describeWith } from '../../../support/prerequisite.ts';
import { YARN } from '../../../support/yarn.ts';
import { nodeSuite } from './suite.ts';

describeWith(YARN, 'on a NodeManager of 3.3.6', () => nodeSuite('3.3.6'));
