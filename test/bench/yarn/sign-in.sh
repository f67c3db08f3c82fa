# bash sign-in.sh FILE [INSTANCE]: what every container runs, under either system.
# It tells the time itself, so that the benchmark need not look often on a machine that it shares.
echo "${EPOCHREALTIME/[.,]/} ${2:-$HERDWICK_INSTANCE} $NM_HOST $$ $CONTAINER_ID" >>"$1"
exec sleep 86400
