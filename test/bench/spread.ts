// How often the RM has to schedule before a `spread` role has a container on each of 500 hosts.
import { openRig } from './rig.ts';
import { Rm } from './rm.ts';

const HOSTS = 500;

export async function spread() {
  const rig = await openRig();
  try {
    const rm = await Rm.submit(rig, 'app', HOSTS, { role: { placement: { spread: true } } });
    const hosts = Array.from({ length: HOSTS }, (_, n) => ({ host: `node-${n}`, usable: true }));
    rm.pending.push({ type: 'hosts', hosts });

    // In a round trip the RM says all that it has to, and takes all the commands that follow.
    let [roundTrips, webhooks] = [0, 0];
    for (; rm.running.length < HOSTS; roundTrips++) {
      if (rm.pending.length === 0) throw new Error(`Only ${rm.running.length} were launched.`);
      for (let more = await rm.post(Infinity); webhooks++, more;) more = await rm.post(0);
    }

    await rm.settle();
    const { instances } = await rig.api('GET', `/v1/apps/app/instances?limit=${HOSTS}`);
    const running = instances.filter(({ state }) => state === 'running');
    const hostsUsed = new Set(running.map(({ host }) => host)).size;
    return {
      details: { roundTrips, webhooks, hostsUsed },
      figures: [
        ['Round trips to the RM to launch a spread role on 500 hosts', roundTrips, 2],
        ['Hosts that run one of its instances', hostsUsed, { atLeast: HOSTS }],
      ],
    };
  } finally {
    await rig.close();
  }
}
