// Loaded into a process with --import. Sends it SIGKILL at one exact point of its talk with others,
// which TRIPWIRE gives as JSON: {before}, {after} or {on}, each a regular expression.
import { Socket } from 'node:net';

const wire = JSON.parse(process.env.TRIPWIRE);
const matches = (pattern, bytes) =>
  pattern && bytes && new RegExp(pattern, 's').test(Buffer.from(bytes).toString('latin1'));
const die = () => process.kill(process.pid, 'SIGKILL');

const { write, push } = Socket.prototype;
const awaitingReply = new WeakSet();

Socket.prototype.write = function (bytes, ...rest) {
  if (matches(wire.before, bytes)) die();
  if (matches(wire.after, bytes)) awaitingReply.add(this);
  return write.call(this, bytes, ...rest);
};

// The other side has acted by now, and this process never learns of it.
Socket.prototype.push = function (bytes, ...rest) {
  if (awaitingReply.has(this) || matches(wire.on, bytes)) die();
  return push.call(this, bytes, ...rest);
};
