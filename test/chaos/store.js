// dynalite on disk, as a program: node store.js HOST PORT FOLDER
import dynalite from 'dynalite';

const [host, port, path] = process.argv.slice(2);
const server = dynalite({ path, createTableMs: 0 });
// Its own listener throws, which would end it whenever a caller is killed half-way through a call.
server.on('request', (request) => request.removeAllListeners('error'));
server.keepAliveTimeout = 0;
server.listen(Number(port), host, () => console.log('The store is listening.'));
