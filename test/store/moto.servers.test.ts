import { PYTHON, startMoto } from '../support/moto.ts';
import { describeWith } from '../support/prerequisite.ts';
import { storeContract } from './contract.ts';
import { worlds } from './world.ts';

describeWith([PYTHON], 'the store on moto', () => storeContract(worlds(startMoto)));
