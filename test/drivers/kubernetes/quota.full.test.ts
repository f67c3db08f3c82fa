// A real ResourceQuota, which answers 409 when others change it faster than it can count.
import { expect, onTestFinished, test } from 'vitest';
import { KUBERNETES } from '../../support/kubernetes.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { APPS, SharedKubernetes, SLEEPER } from './cluster.ts';
import { lineTo } from './line.ts';

const QUOTA = `${APPS}/resourcequotas/counts`;
/** The pods of every try fit the one node. */
const SMALL = { vcores: 0.1 };

describeWith(KUBERNETES, 'Kubernetes', () => {
  const k = new SharedKubernetes({ nodes: 1 });

  /** Changes the quota, as other API servers would, for as long as `work` takes. */
  async function contending(work) {
    let [over, changes] = [false, 0];
    const rivals = Array.from({ length: 8 }, async () => {
      while (!over) {
        const metadata = { annotations: { change: String(++changes) } };
        await k.api('PATCH', QUOTA, { metadata }).catch(() => {});
      }
    });
    await work().finally(() => (over = true));
    await Promise.all(rivals);
  }

  test("a quota's conflict is not taken for a pod or a Secret that exists", async () => {
    const hard = { pods: '1000', secrets: '1000' };
    await k.api('POST', `${APPS}/resourcequotas`, { metadata: { name: 'counts' }, spec: { hard } });
    onTestFinished(() => k.api('DELETE', QUOTA));
    await k.api('PATCH', `${QUOTA}/status`, {
      status: { hard, used: { pods: '0', secrets: '0' } },
    });
    const line = await lineTo(k.cluster);
    const h = await k.attach({ env: line.env });
    const refused = (kind) => line.all(kind).some(({ status }) => status === 409);
    /** What `prepare` needs is made with no rivals, who could have it refused for ever. */
    async function untilRefused(kind, act, prepare = () => {}) {
      for (let tries = 0; tries < 50 && !refused(kind); tries++) {
        const prepared = await prepare();
        await contending(async () => {
          const before = line.all(kind).length;
          act(prepared);
          await expect.poll(() => line.all(kind)[before]?.status).toBeDefined();
        });
      }
      expect(refused(kind)).toBe(true);
    }

    const requests = [];
    await untilRefused('POST pods', () => requests.push(h.request(SMALL)));
    for (const request of requests) await h.first('allocated', request);
    expect(JSON.stringify(h.all('waiting'))).not.toContain('not found');

    const containers = [];
    const launch = ({ container }) => {
      containers.push(container);
      h.launch(container, SLEEPER);
    };
    await untilRefused('POST secrets', launch, () => h.grantFor(SLEEPER, {}, SMALL));
    for (const container of containers) await h.first('started', container);
    expect(h.all('completed')).toEqual([]);
  });
});
