"""Data-parallel training in which rank 2 has fewer batches than the others."""
import time

import torch
import torch.distributed as dist
from torch import nn

from data import Loader

STEPS = 300

dist.init_process_group("gloo")
rank = dist.get_rank()
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2))
optimizer = torch.optim.Adam(model.parameters(), lr=0.006)
loader = Loader(seed=rank, batches=186 if rank == 2 else STEPS)
print(f"torch {torch.__version__}, {dist.get_world_size()} ranks, backend gloo")
print(f"reading shard {rank}")

for step in range(1, STEPS + 1):
    points, labels = loader.load_batch()
    scores = model(points)
    loss = nn.functional.cross_entropy(scores, labels)
    optimizer.zero_grad()
    loss.backward()
    for parameter in model.parameters():
        dist.all_reduce(parameter.grad)
        parameter.grad /= dist.get_world_size()
    optimizer.step()
    accuracy = (scores.argmax(1) == labels).float().mean()
    print(f"step {step}/{STEPS} loss={loss:.4f} accuracy={accuracy:.3f}")
    time.sleep(0.03)  # slow enough to watch
