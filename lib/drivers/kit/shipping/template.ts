// Fills in a template where it lands, since one that comes by URL never passes the sidecar.
import { type Extensions, quoted, valueWord } from '../shell.ts';
import { INCOMING_FOLDER } from './tools.ts';

/**
 * It reads from one `$` to the next, which takes linear time and never looks at a value again.
 * `hw_held` is a `$` with another right after it: before a `{` the two stand for one.
 */
const FILL = `
hw_substitute() {
  local hw_piece hw_held= hw_more=1 hw_name='^[{]([^}]+)[}]'
  IFS= read -r -d '$' hw_piece || hw_more=
  printf %s "$hw_piece" || return
  while [[ $hw_more ]]; do
    IFS= read -r -d '$' hw_piece || hw_more=
    if [[ $hw_held && $hw_piece == '{'* ]]; then
      printf '$%s' "$hw_piece"
    elif [[ $hw_piece =~ $hw_name ]] && hw_look_up "\${BASH_REMATCH[1]}"; then
      printf %s%s "$hw_value" "\${hw_piece:\${#BASH_REMATCH}}"
    elif [[ $hw_piece || ! $hw_more ]]; then
      printf '%s$%s' "$hw_held" "$hw_piece"
    else
      printf %s "$hw_held"
    fi || return
    hw_held=
    [[ $hw_piece ]] || hw_held='$'
  done
  return 0
}
hw_rewrite() { hw_substitute <"$1" >"$1.filled" && mv -f "$1.filled" "$1"; }
hw_fill() {
  read -r -d '' <${INCOMING_FOLDER}/file && hw_fail 'a template must be text, and this has a NUL byte'
  hw_try hw_rewrite ${INCOMING_FOLDER}/file
}`;

/** Defines `hw_fill`, which knows these variables and none that the container only inherits. */
export function templateTools(env: Record<string, string>, extend?: Extensions): string {
  const cases = Object.entries(env).map(
    ([name, value]) => `${quoted(name)}) hw_value=${valueWord(name, value, extend)} ;;`,
  );
  return `hw_look_up() { case $1 in ${cases.join('\n')} *) return 1 ;; esac; }${FILL}`;
}
