# A worker that writes down its own life. Its argument is the folder of the run. It needs bash.
dir=$1
read -ra stat </proc/$$/stat
note() {
  printf '{"type":"%s","instance":"%s","pid":%d,"start":"%s"}\n' \
    "$1" "$HERDWICK_INSTANCE" $$ "${stat[21]}" >>"$dir/journal"
}

# It lingers, so that a successor that comes too early meets it.
trap 'note told-to-stop; sleep 0.4 9>&-; exit 0' TERM
note started

# The kernel frees the lock at the instant of death, so no overlap is too short to be seen.
exec 9>"$dir/$HERDWICK_INSTANCE.lock"
flock -n 9 || note doubled

# Only the harness keeps this pipe open for writing, so the worker cannot outlive it.
exec 8<>"$dir/tether" 7<"$dir/tether" 8>&-
read -r _ <&7
