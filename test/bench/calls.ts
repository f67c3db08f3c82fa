import { Signer } from '../../lib/protocol/signing.ts';
import { SECRET, TOKEN } from '../support/bin.ts';

const signer = new Signer(SECRET);

/** A user's calls and an RM's, over `send(method, path, body, headers)`. */
export function callsOver(send, now = Date.now) {
  return {
    api: (method, path, body) =>
      send(method, path, JSON.stringify(body), { authorization: `Bearer ${TOKEN}` }),
    async webhook(route, call) {
      const body = JSON.stringify(call);
      return send('POST', `/v1/rm/${route}`, body, await signer.sign('bench', body, now()));
    },
  };
}

/** For functions in this process, with no socket in between. */
export const sendTo = (fetch) => async (method, path, body, headers) => {
  const length = { 'content-length': String(Buffer.byteLength(body ?? '')) };
  const init = { method, body, headers: { ...headers, ...length } };
  const response = await fetch(new Request(`http://127.0.0.1${path}`, init));
  if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
  return response.json();
};
