import { PYTHON, startMoto } from '../../support/moto.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { onDynamoDb } from '../backends.ts';
import { storeContract } from '../contract.ts';
import { worlds } from '../world.ts';

describeWith([PYTHON], 'the store on moto', () => storeContract(worlds(onDynamoDb(startMoto))));
