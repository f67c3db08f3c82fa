// The bodies of the routes for tokens and webhook secrets. docs/operations/security.md says what each is worth.
import { z } from 'zod';
import { NAME } from '../spec/spec.ts';
import { MAX_DATE_MS } from './bounded.ts';

const MAX_PATTERNS = 20;

/** The levels of access, in rising order: each includes those before it. */
export const Access = z.enum(['read', 'write', 'admin']);
export type Access = z.infer<typeof Access>;

/** What history and the log call HERDWICK_TOKEN, and whoever signs a webhook. */
export const ADMIN = 'admin';
export const RM = 'rm';

const name = z
  .string()
  .regex(NAME, 'must be a lower-case letter and up to 62 more, or digits, _ and -');

const patterns = z
  .array(z.string().regex(/^[a-z*][a-z0-9_*-]{0,62}$/, 'must be a name, in which * is any text'))
  .min(1)
  .max(MAX_PATTERNS);

/** What a token allows. */
export const Scope = z.object({
  name: z.string(),
  access: Access,
  apps: patterns.describe('Patterns of names, in which only `*` is special'),
  clusters: patterns.optional().describe('If given, it changes only the apps of these clusters'),
  expiresAt: z
    .int()
    .positive()
    .max(MAX_DATE_MS)
    .optional()
    .describe('From then on it is refused. Epoch milliseconds'),
});
export type Scope = z.infer<typeof Scope>;

/** The body that asks for a named token. */
export const TokenCall = z
  .strictObject({
    ...Scope.shape,
    name: name.refine((text) => text !== ADMIN && text !== RM, 'is reserved'),
    access: Access.exclude(['admin']),
  })
  .refine(({ access, clusters }) => access === 'write' || !clusters, {
    path: ['clusters'],
    error: 'limits only changes, so it needs write access',
  });
export type TokenCall = z.infer<typeof TokenCall>;

/** A named token as it is listed, without the token itself. */
export const TokenView = Scope.extend({ createdAt: z.number() });
export type TokenView = z.infer<typeof TokenView>;

/** The reply that makes a named token. */
export const NewToken = TokenView.extend({ token: z.string().describe('Shown only here') });
export type NewToken = z.infer<typeof NewToken>;

/** The body that asks for a cluster's own webhook secret. */
export const SecretCall = z.strictObject({ cluster: name });

/** A webhook secret as it is listed, with what still needs it. */
export const SecretView = z.object({
  id: z.string().describe('A digest, from which the secret cannot be learnt'),
  cluster: z.string().optional().describe('Left out of a root secret, which is good for all'),
  root: z.string().optional().describe('The id of the root secret that it is derived from'),
  createdAt: z.number().optional(),
  accepted: z.boolean().describe('False once the functions no longer have its root'),
  sidecars: z.array(z.string()).describe('The clusters whose latest active sidecar signs with it'),
  apps: z.array(z.string()).describe('Those whose runs still need it'),
});
export type SecretView = z.infer<typeof SecretView>;

/** The reply that makes a cluster's webhook secret. */
export const NewSecret = z.object({
  id: z.string(),
  cluster: z.string(),
  secret: z.string().describe('Shown only here'),
});
export type NewSecret = z.infer<typeof NewSecret>;
