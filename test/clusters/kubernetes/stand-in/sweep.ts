// Run with the folder of a cluster's nodes, once its starter has died without closing it.
import { killContainers } from './processes.ts';

await Promise.all(process.argv.slice(2).map(killContainers));
