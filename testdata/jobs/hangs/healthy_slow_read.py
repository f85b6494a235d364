"""Averaging that restores a checkpoint."""
import os
import tempfile
import time

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])


def restore():
    with tempfile.NamedTemporaryFile() as saved:
        saved.truncate(24_000)
        with open(saved.name, "rb", buffering=0) as file:
            while file.read(1000):
                time.sleep(0.5)


dist.init_process_group("gloo")
for step in range(30):
    time.sleep(0.1)
    dist.all_reduce(torch.ones(8))
    if step == 20 and RANK == 0:
        restore()
dist.destroy_process_group()
