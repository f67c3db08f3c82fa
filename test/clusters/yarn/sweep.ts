// Run with the folders of a cluster's nodes, once its starter has died without closing it.
import { killContainers } from './containers.ts';

await Promise.all(process.argv.slice(2).map(killContainers));
