// What an operator is told of a wrong setting. The errors are as PostgreSQL 15 and Node give them.
import { expect, test } from 'vitest';
import { storeFix } from '../../../../lib/cli/doctor/faults.ts';
import { faultOf } from '../../../../lib/store/backends/postgres/probe.ts';

const NO_ENTRY = 'no pg_hba.conf entry for host "10.0.0.1", user "me", database "db"';

test.each([
  ['28000', `${NO_ENTRY}, no encryption`, /without TLS.*Add sslmode=require/],
  ['28000', `${NO_ENTRY}, SSL encryption`, /does not admit the user \(28000\).*against pg_hba/],
  ['DEPTH_ZERO_SELF_SIGNED_CERT', 'self-signed certificate', /cannot be verified.*sslrootcert/],
  ['42501', 'permission denied for schema public', /to create or use the table.*owns the database/],
  ['ECONNREFUSED', 'connect ECONNREFUSED', /refuses connections.*promote its standby/],
])('%s: %s', (code, message, words) => {
  const fault = `PostgreSQL has no usable primary: ${faultOf({ name: 'db:5432' }, { code, message })}`;
  expect(`${fault} ${storeFix(fault)}`).toMatch(words);
  expect(fault).not.toContain(message);
});
