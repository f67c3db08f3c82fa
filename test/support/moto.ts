// moto: a second implementation of DynamoDB's protocol, which shares no code with dynalite.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { ListTablesCommand } from '@aws-sdk/client-dynamodb';
import { clientFor } from './dynamo.ts';
import type { Prerequisite } from './prerequisite.ts';

const VENV = join(import.meta.dirname, '../../.cache/moto');
const PINS = ['moto[dynamodb]==5.2.7', 'flask==3.1.3', 'flask-cors==6.0.5'];

export const PYTHON: Prerequisite = {
  name: 'python3 with its venv module (on Debian, python3-venv)',
  probe: ['python3', '-c', 'import venv, ensurepip'],
};

const CHECK = `
import sys, importlib.metadata, moto.server, moto.dynamodb.models
for name, version in (pin.split('==') for pin in sys.argv[1:]):
    assert importlib.metadata.version(name.split('[')[0]) == version
`;

// In Python for the sake of flock, which the kernel releases however its holder ends.
const INSTALL = `
import fcntl, os, subprocess, sys, venv
folder, check, *pins = sys.argv[1:]
python = os.path.join(folder, 'bin', 'python')
os.makedirs(os.path.dirname(folder), exist_ok=True)
with open(folder + '.lock', 'w') as lock:
    fcntl.flock(lock, fcntl.LOCK_EX)
    command = [python, '-c', check, *pins]
    if not os.path.exists(python) or subprocess.run(command, capture_output=True).returncode:
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        subprocess.run([python, '-m', 'pip', 'install', '--quiet', *pins], check=True)
`;

// One request at a time, as moto takes no lock around a conditional write. It ends when its stdin
// closes, so it cannot outlive the tests.
const SERVE = `
import logging, sys, threading
from moto.server import create_backend_app
from werkzeug.serving import make_server
logging.getLogger('werkzeug').setLevel(logging.ERROR)
server = make_server('127.0.0.1', 0, create_backend_app('dynamodb'), threaded=False)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
`;

/** Installs moto first if it is missing, incomplete or of another version. */
export async function startMoto(venv = VENV) {
  await promisify(execFile)('python3', ['-c', INSTALL, venv, CHECK, ...PINS]);
  const child = spawn(join(venv, 'bin/python'), ['-c', SERVE], {
    stdio: ['pipe', 'pipe', 'inherit'],
    env: { PATH: process.env.PATH, AWS_EC2_METADATA_DISABLED: 'true' },
  });
  const exited = once(child, 'exit');
  const close = async () => {
    child.stdin.end();
    await exited;
  };
  const [port] = await Promise.race([
    once(createInterface(child.stdout), 'line'),
    exited.then(([code]) => Promise.reject(new Error(`moto ended with exit code ${code}.`))),
  ]);
  const endpoint = `http://127.0.0.1:${port}`;

  // The first request loads most of moto, which takes longer than the store waits for a call.
  const client = clientFor(endpoint);
  await client.send(new ListTablesCommand({})).finally(() => client.destroy());
  return { endpoint, close };
}
