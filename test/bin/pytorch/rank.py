"""A rank under torchrun that notes SIGTERM and goes on, as one does in the middle of a long step."""
import json
import os
import signal
import time


def note(name, **facts):
    with open(name, "a") as file:
        file.write(json.dumps({"pid": os.getpid(), **facts}) + "\n")


def is_alive(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


# This comes before the slow import of torch, which would give a predecessor time to end.
attempt = int(os.environ["HERDWICK_ATTEMPT"])
with open("ranks") as file:
    earlier = [json.loads(line) for line in file]
rivals = [each["pid"] for each in earlier if each["attempt"] < attempt and is_alive(each["pid"])]
signal.signal(signal.SIGTERM, lambda *_: note("signalled"))

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
ranks = torch.ones(1)
dist.all_reduce(ranks)
note(
    "ranks",
    attempt=attempt,
    rivals=rivals,
    world=int(ranks),
    torchrun=os.getppid(),
    leadsSession=os.getsid(0) == os.getpid(),
)
while True:
    time.sleep(1)
