"""steps.py FOLDER: train with DDP for ever, with a line for each step.

Each rank reports to FOLDER/fifo once it is warm. Rank 0 notes in FOLDER/steps when each step ends.
"""
import itertools
import os
import sys
import time

import torch
import torch.distributed as dist

WARM_AFTER = 20

folder = sys.argv[1]
dist.init_process_group("gloo")
torch.manual_seed(7)
model = torch.nn.parallel.DistributedDataParallel(
    torch.nn.Sequential(torch.nn.Linear(128, 128), torch.nn.Tanh(), torch.nn.Linear(128, 1))
)
optimiser = torch.optim.SGD(model.parameters(), lr=1e-4)
x, y = torch.randn(128, 128), torch.randn(128, 1)
with open(folder + "/steps", "a", buffering=1) as steps:
    for step in itertools.count(1):
        optimiser.zero_grad()
        with model.no_sync():  # small batches stay in the cache, so that steps take equally long
            for _ in range(40):
                torch.nn.functional.mse_loss(model(x), y).backward()
        loss = torch.nn.functional.mse_loss(model(x), y)
        loss.backward()
        optimiser.step()
        print(f"step {step} loss={loss.item():.5f}", flush=True)
        if dist.get_rank() == 0:
            steps.write(f"{time.monotonic()}\n")
        if step == WARM_AFTER:
            with open(folder + "/fifo", "w") as fifo:
                fifo.write(f"{os.getpid()}\n")
