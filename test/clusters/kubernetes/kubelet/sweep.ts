// Run with a node's cgroups, once its starter has died without closing it. The rest of the node
// goes with its namespaces.
import { removeCgroup } from './cgroups.ts';

await Promise.all(process.argv.slice(2).map(removeCgroup));
