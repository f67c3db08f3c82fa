// Starts a cluster with the options in its argument, runs a pod, and waits to be killed.
import { startKubernetes } from '../../support/kubernetes.ts';
import { createPod, sh } from './pods.ts';

const [options, mark] = process.argv.slice(2);
const cluster = await startKubernetes(JSON.parse(options));
const pod = await createPod(cluster, sh('echo up; sleep 900', { env: [{ name: mark }] }));
await pod.printed('up');
console.error(`Ready in ${cluster.dir}.`);
