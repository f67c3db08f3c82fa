import { describe } from 'vitest';
import { embedded } from '../backends.ts';
import { storeContract } from '../contract.ts';
import { worlds } from '../world.ts';

describe('the embedded store', () => storeContract(worlds(embedded)));
