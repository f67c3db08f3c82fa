# An etcd ensemble of three. It needs etcd on each host's PATH.
#
#   herdwick run examples/etcd.yaml --hosts 3
#   herdwick status etcd                      # gives each member's ports
#   etcdctl --endpoints 127.0.0.1:PORT put greeting hello
#
# etcd keeps its own list of members, so a flex alone adds none: see docs/guides/services.md.
# It has no TLS here, so whoever reaches its ports can write.
name: etcd
roles:
  etcd:
    instances: 3
    data: true
    ports: [client, peer]
    ready: { http: /health, port: client }
    env:
      ETCD_INITIAL_CLUSTER: etcd-0=http://${etcd-0.peer},etcd-1=http://${etcd-1.peer},etcd-2=http://${etcd-2.peer}
    command: |
      # etcd listens only on an IP address, and on YARN the container's address is its node's name.
      set -- $(getent ahostsv4 $HERDWICK_ADDRESS) $HERDWICK_ADDRESS
      client=http://$HERDWICK_ADDRESS:$PORT_CLIENT peer=http://$HERDWICK_ADDRESS:$PORT_PEER
      exec etcd --name $HERDWICK_INSTANCE --data-dir "$HERDWICK_DATA/etcd" \
        --listen-client-urls http://$1:$PORT_CLIENT --advertise-client-urls $client \
        --listen-peer-urls http://$1:$PORT_PEER --initial-advertise-peer-urls $peer
