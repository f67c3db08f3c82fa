# A finite job: four workers each count the primes in their share of a range. The app succeeds
# once all have exited 0. A worker that fails is run again, and a fourth failure fails the app.
#
#   herdwick run examples/job.yaml
name: primes
roles:
  worker:
    instances: 4
    restart: on-failure
    failures: { limit: 3 }
    env: { BELOW: 4000000 }
    command:
      - node
      - -e
      - |
        const { BELOW, HERDWICK_COUNT, HERDWICK_INDEX } = process.env;
        const share = Math.ceil(BELOW / HERDWICK_COUNT);
        const from = share * HERDWICK_INDEX;
        const to = Math.min(from + share, BELOW);

        let primes = 0;
        for (let n = Math.max(from, 2); n < to; n++) {
          let divisor = 2;
          while (divisor * divisor <= n && n % divisor !== 0) divisor++;
          if (divisor * divisor > n) primes++;
        }
        console.log(primes + ' primes from ' + from + ' to ' + (to - 1));
