// The first spec that `herdwick init` writes.
import { parse, stringify } from 'yaml';

/**
 * Returns the text of a small web service's spec, as YAML or JSON. It needs only Node, which
 * whoever runs Herdwick has. `schema` is the path of the JSON Schema.
 */
export function starter(name: string, schema: string, asJson: boolean): string {
  const yaml = `# yaml-language-server: $schema=${schema}
${stringify({ name })}roles:
  web:
    # A string runs in sh -c; a list runs as it is.
    command: [node, server.cjs]
    instances: 2
    resources: { memory: 256Mi, vcores: 1 }
    # Each container gets a free port, as PORT_HTTP.
    ports: [http]
    ready: { http: / }
    # What the container finds in its folder. To ship a file of your own: { from: ./server.js }
    files:
      server.cjs:
        text: |
          const { HERDWICK_ADDRESS: address, HERDWICK_INSTANCE: me, PORT_HTTP: port } = process.env;
          require('node:http')
            .createServer((request, response) => response.end('Hello from ' + me + '\\n'))
            .listen(port, address, () => console.log('http://' + address + ':' + port));
`;
  return asJson ? `${JSON.stringify({ $schema: schema, ...parse(yaml) }, null, 2)}\n` : yaml;
}
