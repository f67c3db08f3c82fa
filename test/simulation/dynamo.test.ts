import { setImmediate } from 'node:timers/promises';
import { describe } from 'vitest';
import { storeContract } from '../store/contract.ts';
import { worlds } from '../store/world.ts';
import { clientFor } from '../support/dynamo.ts';
import { MemoryTable, operationOf } from './dynamo.ts';

async function startInMemory() {
  const tables = new Map<string, MemoryTable>();
  // The SDK's paginator insists on its own class. Nothing is ever sent.
  const client = clientFor('http://127.0.0.1:1');
  client.send = async (command) => {
    const { TableName, RequestItems } = command.input;
    const name = TableName ?? Object.keys(RequestItems)[0];
    tables.set(name, tables.get(name) ?? new MemoryTable());
    await setImmediate();
    return tables.get(name)[operationOf(command)](command.input);
  };
  return { client, close() {} };
}

describe("the store on the simulator's table", () => storeContract(worlds(startInMemory)));
