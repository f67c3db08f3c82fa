# Two pods that call each other by their addresses, with no Service and no DNS.
#
#   kubectl create namespace rally
#   herdwick run examples/kubernetes.yaml --driver kubernetes --namespace rally
#
# From another terminal:
#
#   herdwick logs rally                                       # each has heard the other
#   kubectl -n rally delete pod -l herdwick/instance=pong-0   # and both come back
name: rally
image: busybox:1.37

# A reference is filled in at launch, and a new pod has a new address. So they restart together.
gang: { restarts: unlimited }

files:
  play.sh:
    text: |
      echo "$HERDWICK_INSTANCE of generation $HERDWICK_GENERATION" >index.html
      httpd -f -p "$HERDWICK_ADDRESS:$PORT_HTTP" &
      until answer=$(wget -q -O - "http://$PEER/" 2>/dev/null); do sleep 1; done
      echo "Heard $answer at $PEER"
      wait $!

kubernetes:
  pod:
    metadata:
      labels: { team: games }
    spec:
      securityContext: { runAsNonRoot: true, runAsUser: 65534 }
      # `resources.vcores` is whole CPUs.
      containers: [{ resources: { requests: { cpu: 50m } } }]

roles:
  ping: &player
    command: sh play.sh
    env: { PEER: '${pong-0.http}' }
    resources: { memory: 64Mi }
    ports: [http]
    ready: { http: / }
  pong:
    <<: *player
    env: { PEER: '${ping-0.http}' }
