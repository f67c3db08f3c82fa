import { randomInt } from 'node:crypto';

const INSTANCES_PER_HOST = 20;

/** An RM that grants whatever is asked, with ids as long as YARN's. */
export class Rm {
  /** What it has yet to report. */
  pending = [];
  running = [];
  #granted = 0;
  #cursor;

  static async start(rig, name, instances, extra = {}) {
    const roles = { web: { command: 'serve --port $PORT_HTTP', instances, ports: ['http'] } };
    const { run } = await rig.api('PUT', `/v1/apps/${name}`, { roles, ...extra });
    const rm = Object.assign(new Rm(), {
      rig,
      name,
      run,
      hosts: Math.ceil(instances / INSTANCES_PER_HOST),
    });
    while ((await rm.post(1000)) || rm.pending.length > 0);
    if (rm.running.length !== instances) throw new Error(`${name} did not start.`);
    return rm;
  }

  /** Posts this many of its events, and says whether there are more commands. */
  async post(count) {
    const call = {
      app: this.name,
      run: this.run,
      after: this.#cursor,
      events: this.pending.splice(0, count),
    };
    const { cursor, commands, more, rejected } = await this.rig.webhook('events', call);
    if (rejected.length > 0) throw new Error(rejected[0].reason);
    this.#cursor = cursor;
    for (const command of commands) this.#execute(command);
    return more;
  }

  crash() {
    const [container] = this.running.splice(randomInt(this.running.length), 1);
    this.pending.push({
      type: 'completed',
      container,
      exitCode: 137,
      message: 'Container killed on request.',
    });
  }

  #execute({ type, request, hosts, container, memoryMb, vcores }) {
    if (type === 'launch') {
      this.running.push(container);
      this.pending.push({ type: 'started', container });
    } else if (type === 'request') {
      const number = ++this.#granted;
      this.pending.push({
        type: 'allocated',
        container: `container_1766696400000_0001_01_${String(number).padStart(6, '0')}`,
        host: hosts[0] ?? `node-${number % this.hosts}.cluster.example`,
        ports: { http: randomInt(20000, 32768) },
        ...{ request, memoryMb, vcores },
      });
    }
  }
}
