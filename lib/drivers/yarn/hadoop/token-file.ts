// The file that HADOOP_TOKEN_FILE_LOCATION names, which outside tooling rewrites from time to time.
import { readFileSync, statSync } from 'node:fs';
import { type Credentials, readCredentials } from './credentials.ts';

/** The largest file that is taken, since each launch carries it. Real ones hold a few KiB. */
const MAX_BYTES = 256 * 1024;

/** Reads the file afresh at each use, and keeps its last good content. */
export class TokenFile {
  /** Why the file as it stands is of no use. It may only be half written. */
  trouble?: string;
  #bytes: Buffer = Buffer.alloc(0);
  #credentials!: Credentials;

  /** Throws if the file is of no use. */
  constructor(readonly path: string) {
    this.current();
    if (this.trouble) throw new Error(this.trouble);
  }

  /**
   * Returns the last good content. It is the same object for as long as the file's bytes are the
   * same, which callers rely on to see a change.
   */
  current(): Credentials {
    try {
      const bytes = this.#read();
      if (!this.#credentials || !bytes.equals(this.#bytes)) {
        this.#credentials = readCredentials(bytes);
        this.#bytes = bytes;
      }
      this.trouble = undefined;
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      const fault = code ? `cannot be read (${code})` : message;
      this.trouble = `The token file ${this.path} (HADOOP_TOKEN_FILE_LOCATION) ${fault}.`;
    }
    return this.#credentials;
  }

  #read(): Buffer {
    const stats = statSync(this.path);
    if (!stats.isFile()) throw new Error('is not a file');
    if (stats.size > MAX_BYTES) throw new Error(`is larger than ${MAX_BYTES / 1024} KiB`);
    return readFileSync(this.path);
  }
}
