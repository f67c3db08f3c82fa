# Eight workers that report progress with curl. On its first attempt one is slow and one hangs; both
# are replaced on other hosts. The times are short so that it is over in under a minute.
#
#   herdwick run examples/slow.yaml --hosts 3
#   herdwick history sieve
name: sieve
roles:
  worker:
    instances: 8
    restart: on-failure
    slow: { mode: act, window: 1s, warmup: 1s, stallAfter: 10s }
    command: |
      units=0 total=30 pause=0.5
      [ "$HERDWICK_INSTANCE/$HERDWICK_ATTEMPT" = worker-1/1 ] && pause=2
      began=$(date +%s%3N)
      while [ $units -lt $total ]; do
        sleep $pause
        [ "$HERDWICK_INSTANCE/$HERDWICK_ATTEMPT/$units" = worker-2/1/5 ] || units=$((units + 1))
        curl -sS -m 2 "$HERDWICK_SIDECAR/v1/progress" -H "Authorization: Bearer $HERDWICK_WORKER_TOKEN" \
          -d "{\"units\": $units, \"busyMs\": $(($(date +%s%3N) - began)), \"total\": $total}"
      done
      exit 0
