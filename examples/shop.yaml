# Three web servers behind a proxy. `npm start` runs this.
#
#   herdwick logs shop         shows the URL and pid of each
#   curl <the proxy's URL>     is answered by each web server in turn
#   kill <a pid>               and it is back at once, on its old host
#   herdwick flex shop web=5   and the proxy uses all five
#
# A container's port is chosen when it starts, and a reference such as PROXY below is filled in
# only at launch. So the web servers, which come and go, announce themselves to the proxy.
name: shop
roles:
  proxy:
    ports: [http]
    ready: { http: /healthz, port: http }
    command:
      - node
      - -e
      - |
        const { HERDWICK_ADDRESS, HERDWICK_HOST, HERDWICK_INSTANCE, PORT_HTTP } = process.env;
        const me = HERDWICK_INSTANCE + ' on ' + HERDWICK_HOST + ', pid ' + process.pid;
        const backends = new Set();

        require('node:http').createServer(async (request, response) => {
          if (request.url === '/healthz') return response.end(me + '\n');
          if (request.url === '/announce') {
            if (request.headers.backend) backends.add(request.headers.backend);
            return response.end();
          }
          for (const backend of [...backends]) {
            backends.delete(backend);
            try {
              const reply = await fetch(backend, { signal: AbortSignal.timeout(2000) });
              const text = await reply.text();
              backends.add(backend); // To the back of the queue.
              return response.end(text + '  via ' + me + '\n');
            } catch {
              console.log(backend + ' has gone');
            }
          }
          response.writeHead(503).end('No web server is up.\n');
        }).listen(PORT_HTTP, HERDWICK_ADDRESS, () => {
          console.log(me + ', at http://' + HERDWICK_ADDRESS + ':' + PORT_HTTP);
        });
        process.on('SIGTERM', () => process.exit(0));

  web:
    instances: 3
    after: [proxy]
    ports: [http]
    env: { PROXY: '${proxy-0.http}' }
    ready: { http: /healthz, port: http }
    command:
      - node
      - -e
      - |
        const { HERDWICK_ADDRESS, HERDWICK_HOST, HERDWICK_INSTANCE, PORT_HTTP, PROXY } = process.env;
        const me = HERDWICK_INSTANCE + ' on ' + HERDWICK_HOST + ', pid ' + process.pid;
        const url = 'http://' + HERDWICK_ADDRESS + ':' + PORT_HTTP;
        let announced = false;
        let misses = 0;

        async function announce() {
          try {
            const signal = AbortSignal.timeout(2000);
            await fetch('http://' + PROXY + '/announce', { headers: { backend: url }, signal });
            announced = true;
            misses = 0;
          } catch {
            // A new proxy has a new port, which only our own replacement can be told.
            if (++misses === 3) {
              console.log('The proxy has gone. Making way for a replacement.');
              process.exit(0);
            }
          }
          setTimeout(announce, 1000);
        }

        require('node:http').createServer((request, response) => {
          response.writeHead(announced ? 200 : 503).end('Hello from ' + me + '\n');
        }).listen(PORT_HTTP, HERDWICK_ADDRESS, () => {
          console.log(me + ', at ' + url);
          announce();
        });
        process.on('SIGTERM', () => process.exit(0));
