"""A trainer that, told to stop, takes more batches from its DataLoader's workers and then saves."""
import json
import os
import signal
import sys
import time

import torch
from torch.utils.data import DataLoader, IterableDataset

# Far more than the loader has fetched ahead, so its workers must be alive to supply them.
LAST_BATCHES = 40


class Samples(IterableDataset):
    """Each sample is the pid of the worker that made it."""

    def __iter__(self):
        while True:
            time.sleep(0.05)
            yield os.getpid()


def train():
    batches = iter(DataLoader(Samples(), num_workers=2, timeout=30))
    workers = sorted({int(next(batches)) for _ in range(4)})

    # The workers have been started by now, so they do not inherit this handler.
    stopping = []
    signal.signal(signal.Signals[f"SIG{sys.argv[1]}"], lambda *_: stopping.append(True))
    with open("training", "w") as file:
        print(json.dumps([os.getpid(), *workers]), file=file)

    model = torch.nn.Linear(1, 1)
    while not stopping:
        model(next(batches).float()).sum().backward()

    suppliers = sorted({int(next(batches)) for _ in range(LAST_BATCHES)})
    torch.save(model.state_dict(), "model.pt")
    with open("saved", "w") as file:
        print(json.dumps(suppliers), file=file)


# From Python 3.14 on, each worker imports this file.
if __name__ == "__main__":
    train()
