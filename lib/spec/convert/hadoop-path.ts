// Turns the paths in Hadoop's files into the URLs that a spec takes.
import { isUrl } from '../read/file-content.ts';
import type { Field } from './field.ts';

/** `scheme:`, `//authority` and the path, of which only the last is needed. */
const PARTS = /^(?:([a-z][a-z\d+.-]+):)?(?:\/\/([^/]*))?(.*)$/is;

/** Returns the URL of the file that Hadoop would read at a path, or reports why there is none. */
export function urlOfHadoopPath(field: Field): string | undefined {
  if (!field.text) {
    field.refuse("is missing. Give the file's path or URL.");
    return undefined;
  }
  if (/^https?:/i.test(field.text)) return field.text;
  const [, scheme = 'hdfs', authority = '', path = ''] = PARTS.exec(field.text) ?? [];
  if (!path.startsWith('/')) {
    field.lose(
      "starts from a user's home in HDFS, which is not known here. Write it as a URL, such as hdfs:///user/me/a, or add a local copy to the spec's files.",
    );
    return undefined;
  }
  if (!isUrl(field.text))
    field.note("is taken to be in the cluster's HDFS. Give a URL if it is not.");
  // In Hadoop's paths no character is special, and none is encoded.
  const encoded = path.replace(/[%?#\s]/g, (character) => encodeURIComponent(character));
  return `${scheme}://${authority}${encoded}`;
}
