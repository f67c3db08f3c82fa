// Each container's group is led by a small `sh`, which outlives the server to record the exit code.
//
// It reads its script from stdin, and the driver sends that only after recording its pid. So a
// driver killed at any instant leaves either a recorded process or one that does nothing. This also
// keeps the command and its environment out of the wrapper's line in `ps`.
import { invocationOf, quoted } from '../shell.ts';
import { WORK_FOLDER } from '../shipping/tools.ts';

interface Extras {
  /** A script of bash to run first in `folder`, with this PATH. */
  shipping?: { script: string; folder: string; path?: string };
  /** For the start of the container's stderr. */
  notice?: string;
}

/**
 * The braces make a script that was cut short a syntax error. The trap lets the wrapper outlast
 * signals to the group, and unlike an ignored signal it is not inherited. The container's stderr is
 * descriptor 3, so that the wrapper's own remarks ("Killed") stay out of it. The exit code goes to
 * the record, and back along stdin in case the disk is full.
 */
export function wrapperScript(
  command: string | string[],
  env: Record<string, string>,
  { shipping, notice }: Extras,
): string {
  const { exported, program } = invocationOf(command, env);
  const first = [
    notice ? `printf 'herdwick: %s\\n' ${quoted(notice)} >&2` : '',
    shipping ? shippingSteps(shipping) : '',
  ];
  return `{
printf '\\n{"began":true}' >&4
trap : HUP INT QUIT TERM USR1 USR2 ALRM
(exec </dev/null 2>&3 3>&-
${first.join('\n')}
exec 4>&-; export ${exported}; exec ${program})
set -- $?
printf '\\n{"exitCode":%d}' "$1" >&4
echo "$1" >&0
exit "$1"
}
`;
}

/** They share the command's subshell, which a SIGTERM ends at any point. */
function shippingSteps({ script, folder, path = '' }: NonNullable<Extras['shipping']>): string {
  const bash = `PATH=${quoted(`${path}:/bin:/usr/bin`)} bash --norc -c 'eval "$(cat)"'`;
  return `cd ${quoted(folder)} && printf %s ${quoted(script)} | ${bash} >&2 4>&- &&
cd ${WORK_FOLDER} && printf '\\n{"shipped":true}' >&4 || exit`;
}
