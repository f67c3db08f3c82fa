// Converts a component's `artifact`: a Docker image, or a tarball to unpack.
import { quote } from '../../wording.ts';
import { Derived, type Sketch } from '../sketch.ts';
import type { Field } from '../field.ts';
import { urlOfHadoopPath } from '../hadoop-path.ts';

/** The loss of an artifact of type SERVICE. */
export const INCLUSION = "another service cannot be included. Copy that service's components here.";

/** Where YARN Services unpacks a tarball. */
const TARBALL_FOLDER = 'lib';

/** Returns the role's image, or the files that unpack its tarball. */
export function convertArtifact(artifact: Field): { image?: Field; files: Sketch } {
  if (!artifact.used) return { files: {} };
  artifact.expectKeys(['id', 'type', 'uri']);
  const [id, type, uri] = [artifact.get('id'), artifact.get('type'), artifact.get('uri')];
  if (uri.used) uri.note('ignored: YARN Services goes by "id" too.');
  switch (type.constant || 'DOCKER') {
    case 'DOCKER':
      if (!id.used) id.refuse('is missing. Name the image, as in "id": "nginx:latest".');
      return { image: id, files: {} };
    case 'TARBALL': {
      const from = urlOfHadoopPath(id);
      return { files: from ? { [TARBALL_FOLDER]: new Derived({ from, unpack: true }, id) } : {} };
    }
    case 'SERVICE':
      artifact.lose(INCLUSION);
      return { files: {} };
    default:
      type.refuse(`must be one of DOCKER, TARBALL, SERVICE, not ${quote(type.value)}.`);
      return { files: {} };
  }
}
