# A server that brings its own code, takes a new password without a restart, and remembers its
# visits. Nothing of it has to be on the hosts beforehand but Node.js.
#
#   mkdir -p ~/.config/herdwick/secrets/greeter
#   echo open-sesame > ~/.config/herdwick/secrets/greeter/password
#   herdwick run examples/shipping/greeter.yaml
#
# From another terminal:
#
#   herdwick logs greeter   # gives the URL
#   curl -H 'Authorization: Bearer open-sesame' URL
#   echo new-word > ~/.config/herdwick/secrets/greeter/password
name: greeter
roles:
  web:
    command: [node, server.mjs]
    ports: [http]
    ready: { port: http }
    files:
      server.mjs: { from: ./server.mjs }
      conf/greeting.txt: { from: ./greeting.txt, template: true }
    secrets: { PASSWORD: password }
    data: true
