"""Fits a small network with DistributedDataParallel. It knows nothing of Herdwick."""

import argparse
import os
import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

parser = argparse.ArgumentParser()
parser.add_argument("--checkpoint", required=True)
parser.add_argument("--steps", type=int, default=300)
args = parser.parse_args()

dist.init_process_group("gloo")
rank = dist.get_rank()
torch.set_num_threads(1)
torch.manual_seed(0)
net = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1))
optimizer = torch.optim.SGD(net.parameters(), lr=0.05, momentum=0.9)

# Only rank 0 has the file, so the hosts need no shared disk.
saved = [torch.load(args.checkpoint) if rank == 0 and os.path.exists(args.checkpoint) else None]
dist.broadcast_object_list(saved)
first = 0
if saved[0]:
    first = saved[0]["step"]
    net.load_state_dict(saved[0]["net"])
    optimizer.load_state_dict(saved[0]["optimizer"])
print(f"rank {rank} of {dist.get_world_size()}, pid {os.getpid()}, starts at step {first}")

model = DistributedDataParallel(net)
for step in range(first + 1, args.steps + 1):
    # A batch follows from the step and the rank, so a resumed job sees the same data.
    batch = torch.randn(64, 8, generator=torch.Generator().manual_seed(1000 * step + rank))
    loss = torch.nn.functional.mse_loss(model(batch), batch.sum(1, keepdim=True).sin())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    time.sleep(0.05)  # leaves time to kill a rank by hand
    if rank == 0 and step % 25 == 0:
        state = {"step": step, "net": net.state_dict(), "optimizer": optimizer.state_dict()}
        torch.save(state, args.checkpoint + ".new")
        os.replace(args.checkpoint + ".new", args.checkpoint)
        print(f"saved step {step}, loss {loss.item():.4f}")

weights = sum(parameter.abs().sum().item() for parameter in net.parameters())
print(f"rank {rank} is done, with weights that sum to {weights:.3f}")
dist.barrier()
dist.destroy_process_group()
