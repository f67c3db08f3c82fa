// What tests ship: archives with any entry, however hostile, and a web server to fetch them from.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { zipSync } from 'fflate';
import { onTestFinished } from 'vitest';

export interface Entry {
  name: string;
  text?: string;
  symlink?: string;
  hardLink?: string;
  fifo?: boolean;
  mode?: number;
  /** In a zip: as Windows and Java write it. */
  dos?: boolean;
}

export const sha256 = (bytes: string | Buffer): string =>
  createHash('sha256').update(bytes).digest('hex');

export function tar(...entries: Entry[]): Buffer {
  const blocks = entries.flatMap(({ name, text = '', symlink, hardLink, fifo, mode = 0o644 }) => {
    const [header, body] = [Buffer.alloc(512), Buffer.from(text)];
    const octal = (value: number, at: number, digits: number) =>
      header.write(value.toString(8).padStart(digits, '0'), at);
    header.write(name);
    octal(mode, 100, 7);
    octal(body.length, 124, 11);
    octal(1_700_000_000, 136, 11);
    header.write(hardLink ? '1' : symlink ? '2' : fifo ? '6' : name.endsWith('/') ? '5' : '0', 156);
    header.write(hardLink ?? symlink ?? '', 157);
    header.write('ustar\u000000', 257);
    const sum = header.reduce((total, byte) => total + byte, 8 * 32);
    octal(sum, 148, 7);
    return [header, body, Buffer.alloc(-body.length & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

export function zip(...entries: Entry[]): Buffer {
  const files = entries.map(({ name, text = '', symlink, mode = 0o644, dos }) => {
    const attrs = (symlink ? 0o120777 : 0o100000 | mode) * 2 ** 16;
    return [name, [Buffer.from(symlink ?? text), dos ? {} : { os: 3, attrs }]];
  });
  return Buffer.from(zipSync(Object.fromEntries(files)));
}

type Answer = string | Buffer | ((response: ServerResponse) => void);

/** Serves these by path until the test ends, and notes each request's URL. */
export async function webServer(answers: Record<string, Answer>) {
  const requests: string[] = [];
  const server = createServer(({ url = '' }, response) => {
    requests.push(url);
    const answer = answers[url.split('?')[0]!];
    if (typeof answer === 'function') answer(response);
    else response.writeHead(answer === undefined ? 404 : 200).end(answer);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

/** An answer that begins, and then waits for the test. */
export function stalled() {
  const open = new Set<ServerResponse>();
  return {
    open,
    answer(response: ServerResponse): void {
      open.add(response.on('close', () => open.delete(response)));
      response.write('first ');
    },
    finish: () => open.forEach((response) => response.end('last\n')),
  };
}
