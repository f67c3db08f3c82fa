import { describe } from 'vitest';
import { onDynalite } from '../backends.ts';
import { storeContract } from '../contract.ts';
import { worlds } from '../world.ts';

describe('the store on dynalite', () => storeContract(worlds(onDynalite)));
