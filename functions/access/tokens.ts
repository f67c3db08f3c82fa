// Named tokens. One is 256 bits that cannot be guessed, so a plain hash of it is as good as a slow one.
import { sha256 } from 'hono/utils/crypto';
import type { NewToken, TokenCall, TokenView } from '../../lib/protocol/access.ts';
import { isProblem, Problem } from '../../lib/protocol/problem.ts';
import type { Store } from '../../lib/store/store.ts';
import type { Keyring } from './keyring.ts';
import {
  awaitSpread,
  changeAccessList,
  readAccessList,
  type AccessLists,
  searchAccessList,
} from './access-lists.ts';

/**
 * The most named tokens. Every function instance caches them all, and rereads them every few
 * seconds.
 */
const MAX_TOKENS = 500;

/** The prefix lets scanners find one that has leaked. */
const PREFIX = 'hwk_';
const SHAPE = new RegExp(`^${PREFIX}[\\w-]{43}$`);

const hashOf = async (token: string): Promise<string> => (await sha256(token)) ?? '';
const viewOf = ({ sha256: _, salt: __, ...view }: AccessLists['tokens']): TokenView => view;

/** Whether a token has expired by `now`. One with no `expiresAt` never does. */
export const hasExpired = (
  { expiresAt = Infinity }: { expiresAt?: number },
  now: number,
): boolean => now >= expiresAt;

/**
 * Makes a named token, and stores its hash. A repeat with the same `key` gets the same token, as
 * the first reply may have been lost. To work it out again takes the root secret, the stored salt
 * and the key, which is stored nowhere.
 */
export async function createToken(
  store: Store,
  call: TokenCall,
  keyring: Keyring,
  key: string = crypto.randomUUID(),
): Promise<NewToken> {
  const now = store.clock.now();
  if (hasExpired(call, now)) {
    const detail = `expiresAt: has passed. It is in epoch milliseconds, and the server's time is ${new Date(now).toISOString()}.`;
    throw new Problem('bad-request', detail);
  }
  const mint = async (salt = ''): Promise<string> =>
    PREFIX + (await keyring.digest(`token ${JSON.stringify([salt, key, call])}`));
  const salt = crypto.randomUUID();
  let made: AccessLists['tokens'] = {
    ...call,
    createdAt: now,
    salt,
    sha256: await hashOf(await mint(salt)),
  };
  try {
    await enrol(store, made);
  } catch (error) {
    if (!isProblem(error, 'wrong-state')) throw error;
    const namesake = (await readAccessList(store, 'tokens')).find(({ name }) => name === call.name);
    if (!namesake || namesake.sha256 !== (await hashOf(await mint(namesake.salt)))) throw error;
    made = namesake;
  }
  await awaitSpread(store);
  return { ...viewOf(made), token: await mint(made.salt) };
}

function enrol(store: Store, made: AccessLists['tokens']): Promise<void> {
  return changeAccessList(store, 'tokens', (all) => {
    // One that has expired stays, so that its holder is told why, until its name or room is needed.
    const yields = (each: TokenView): boolean =>
      hasExpired(each, made.createdAt) && (each.name === made.name || all.length >= MAX_TOKENS);
    const others = all.filter((each) => each.sha256 !== made.sha256 && !yields(each));
    if (others.some(({ name }) => name === made.name)) {
      const detail = `There is a token named "${made.name}". Revoke it, or choose another name.`;
      throw new Problem('wrong-state', detail);
    }
    if (others.length >= MAX_TOKENS) {
      throw new Problem('wrong-state', `There can be at most ${MAX_TOKENS} tokens. Revoke one.`);
    }
    return [...others, made].sort((a, b) => (a.name < b.name ? -1 : 1));
  });
}

/** Lists the named tokens by name, without their hashes and salts. */
export async function listTokens(store: Store): Promise<TokenView[]> {
  return (await readAccessList(store, 'tokens')).map(viewOf);
}

/** Deletes a named token. Other function instances may accept it until they reread the access list. */
export async function revokeToken(store: Store, name: string): Promise<void> {
  const doomed = (await readAccessList(store, 'tokens')).find((each) => each.name === name);
  // The name is not quoted, as someone will give the token itself.
  if (!doomed) throw new Problem('not-found', 'There is no token of that name.');
  await changeAccessList(store, 'tokens', (all) =>
    all.filter((each) => each.sha256 !== doomed.sha256),
  );
}

/** Returns the named token that a caller offered, if there is one. It may have expired. */
export async function findToken(store: Store, token: string): Promise<TokenView | undefined> {
  if (!SHAPE.test(token)) return undefined;
  const hash = await hashOf(token);
  const found = await searchAccessList(store, 'tokens', (all) =>
    all.find((t) => t.sha256 === hash),
  );
  return found && viewOf(found);
}
