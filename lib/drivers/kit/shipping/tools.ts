// The bash functions that put one file in place. Its bytes are at `incoming/file` until then, and
// `hw_file` says which it is.

/** The folder of a container that has files, beside those of its driver and so clear of them. */
export const WORK_FOLDER = 'work';
export const INCOMING_FOLDER = 'incoming';

/** A download that brings nothing for this long has failed, however long it may take in all. */
const SILENCE_SECONDS = 30;

/** With the file's name and URL, a reason has to fit the end of stderr that an ending carries. */
const MAX_REASON_BYTES = 300;

const FILE = `${INCOMING_FOLDER}/file`;
const TREE = `${INCOMING_FOLDER}/tree`;

/**
 * `hw_try COMMAND…` fails with what the command says, and otherwise leaves that in `hw_said`.
 * `hw_judge CODE` is its second half.
 */
const FAILING = `
hw_fail() {
  local hw_reason=\${1:0:${MAX_REASON_BYTES}}
  printf '%s: %s\\n' "$hw_file" "\${hw_reason//[[:cntrl:]]/ }"
  exit 1
}
hw_judge() {
  local hw_missing='([^ ]+): command not found'
  (($1 == 0)) && return
  (($1 == 127)) && [[ $hw_said =~ $hw_missing ]] && hw_fail "its host lacks \${BASH_REMATCH[1]}"
  hw_fail "\${hw_said:-it failed with code $1}"
}
hw_try() { hw_said=$("$@" 2>&1); hw_judge $?; }`;

/**
 * A URL may hold a signature, so curl gets it as a line of configuration, which `ps` cannot show.
 * Hadoop's reason comes last, after warnings that would crowd it out.
 */
const SOURCES = `
hw_decode() { printf %s "$1" | base64 -d >${FILE}; }
hw_write() { printf %s "$1" >${FILE}; }
hw_copy() { cat -- "$1" >${FILE}; }
hw_hadoop() {
  set -o pipefail
  PATH=$PATH:$HADOOP_COMMON_HOME/bin hadoop fs -cat "$1" 2>&1 >${FILE} | tail -n 1
}
hw_download() {
  printf '%s\\n' "$1" | curl -q --config - --silent --show-error --fail --globoff --location \\
    --proto =http,https --connect-timeout ${SILENCE_SECONDS} --speed-limit 1 --speed-time ${SILENCE_SECONDS} >${FILE}
}`;

/**
 * `hw_cached SHA256 SOURCE…` lets one container fetch while the host's others wait. If it fails
 * they all try at once, and not one timeout after another. A kept copy is checked like a new one,
 * so one that was cut short is only a miss.
 */
const CHECKSUMS = `
hw_has_sum() { hw_sum=$(sha256sum 2>&1 <${FILE}) || hw_fail "$hw_sum"; [[ $hw_sum == "$1 "* ]]; }
hw_verify() { hw_has_sum "$1" || hw_fail "its sha256 is \${hw_sum%% *}, and the spec says $1"; }
hw_cached() {
  hw_try mkdir -p -- "$hw_cache"
  {
    flock -n 9 || flock -s 9
    hw_copy "$hw_cache/$1" && hw_has_sum "$1" && return
    hw_try "\${@:2}"
    hw_verify "$1"
    cp -- ${FILE} "$hw_cache/$1" || :
  } 9>>"$hw_cache/$1.lock" || hw_fail "$hw_cache cannot be written"
}`;

/** `hw_enter NAME…` makes that path of folders, as `hw_folder`. Nothing is written through a link. */
const PLACING = `
hw_enter() {
  local hw_name
  hw_folder=${WORK_FOLDER}
  for hw_name; do
    hw_folder+=/$hw_name
    [[ -L $hw_folder ]] && hw_fail "an archive has made \${hw_folder#*/} a link"
    [[ -d $hw_folder ]] || hw_try mkdir -- "$hw_folder"
  done
}
hw_mark_executable() { hw_try chmod +x ${FILE}; }
hw_place() { hw_try mv -fT -- ${FILE} "$hw_folder/$1"; }`;

/**
 * GNU tar and unzip keep within a folder that starts empty: they make links that could lead out
 * only at the end, and refuse or drop `..` and a leading `/`. Where they drop one and go on, the
 * file would turn up in an odd place, so that fails too. The links are checked again once the tree
 * is in place, as those of two archives can lead out together.
 *
 * Of a zip from Windows, unzip takes backslashes for slashes, but exits with a warning. Of one from
 * Windows or Java it may read UTF-8 names as DOS's, silently, and what it then writes is not UTF-8.
 */
const UNPACKING = `
hw_escapes() { hw_fail 'it has an entry that leads out of its folder'; }
hw_no_archive() { hw_fail 'it is no zip, tar or tar.gz, or an empty one'; }
hw_check_links() {
  hw_try find "$1" -type l -exec realpath -m --relative-base="$1" -- '{}' +
  hw_said=$'\\n'$hw_said
  [[ $hw_said == *$'\\n/'* ]] && hw_fail 'it has a link that leads out of its folder'
}
hw_unzip() {
  hw_try unzip -Z1 ${FILE}
  hw_said=$'\\n'\${hw_said//\\\\//}$'\\n'
  [[ $hw_said == *$'\\n/'* || $hw_said == *[$'/\\n']..[$'/\\n']* ]] && hw_escapes
  hw_said=$(LC_ALL=C.UTF-8 unzip -q -o -P '' ${FILE} -d ${TREE} 2>&1) ||
    [[ $hw_said == 'warning:  ${FILE} appears to use backslashes as path separators' ]] ||
    hw_fail "\${hw_said:-unzip failed}"
  hw_try env LC_ALL=C.UTF-8 find ${TREE} -regextype posix-extended ! -regex '.*'
  [[ $hw_said ]] && hw_fail 'unzip garbles its names that are not ASCII. Pack it as a tar.gz'
}
hw_untar() {
  hw_said=$(tar -x -f ${FILE} -C ${TREE} --no-same-owner --no-same-permissions 2>&1)
  local hw_code=$?
  [[ $hw_said == *'Removing leading'* ]] && hw_escapes
  [[ $hw_said == *'not look like a tar archive'* ]] && hw_no_archive
  hw_judge "$hw_code"
}
hw_unpack() {
  local hw_magic
  hw_try mkdir ${TREE}
  IFS= read -r -d '' -n 4 hw_magic <${FILE}
  if [[ $hw_magic == PK$'\\3\\4' ]]; then hw_unzip; else hw_untar; fi
  rmdir ${TREE} && hw_no_archive
  hw_try chmod -R u+rwX ${TREE}
  hw_try find ${TREE} ! -type f ! -type d ! -type l
  [[ $hw_said ]] && hw_fail 'it has an entry that is no file, folder or link'
  hw_check_links ${TREE}
  hw_try cp -al --remove-destination -- ${TREE}/. "$hw_folder"
  hw_try rm -rf ${TREE} ${FILE}
  hw_check_links ${WORK_FOLDER}
}`;

/** The definitions of all these functions. */
export const FILE_TOOLS = [FAILING, SOURCES, CHECKSUMS, PLACING, UNPACKING].join('');
