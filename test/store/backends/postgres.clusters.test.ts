import { POSTGRES } from '../../support/postgres.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { onPostgres } from '../backends.ts';
import { storeContract } from '../contract.ts';
import { worlds } from '../world.ts';

describeWith([POSTGRES], 'the store on PostgreSQL, with a synchronous standby', () =>
  storeContract(worlds(onPostgres)),
);
