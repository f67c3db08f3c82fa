// The entry for Cloudflare Workers.
import { createFunctions } from './server.ts';

export default createFunctions();
