// DynamoDB as backup and restore use it. The functions never import this, so they need no right to scan.
import { ScanCommand, type AttributeValue } from '@aws-sdk/client-dynamodb';
import type { WholeBackend } from '../backup/whole-table.ts';
import type { Key } from '../item.ts';
import { WHOLE_TABLE_TIMEOUT_MS } from '../limits.ts';
import { DynamoDbBackend, outage } from './dynamodb.ts';

/** The DynamoDB back end, with a scan of all keys and a longer time for each call. */
export class WholeDynamoDbBackend extends DynamoDbBackend implements WholeBackend {
  protected override readonly timeoutMs = WHOLE_TABLE_TIMEOUT_MS;

  /** A table that is missing has none, and is not created. */
  async *keys(): AsyncGenerator<Key> {
    let start: Record<string, AttributeValue> | undefined;
    do {
      const command = new ScanCommand({
        TableName: this.name,
        ProjectionExpression: 'pk, sk',
        ExclusiveStartKey: start,
        ConsistentRead: true,
      });
      const page = await this.inTime((o) => this.client.send(command, o)).catch((error: Error) => {
        if (start || error.name !== 'ResourceNotFoundException') throw outage(error);
      });
      for (const { pk, sk } of page?.Items ?? []) yield { pk: pk?.S ?? '', sk: sk?.S ?? '' };
      start = page?.LastEvaluatedKey;
    } while (start);
  }
}
