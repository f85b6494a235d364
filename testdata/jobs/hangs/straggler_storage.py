"""Averaging over batches from slow storage."""
import os
import time
from pathlib import Path

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])
CULPRIT = int(os.environ.get("CULPRIT", 2))


def next_batch(delay):
    time.sleep(delay)
    return torch.randn(8)


dist.init_process_group("gloo")
delay = 0.1
for step in range(40):
    if step == 20 and RANK == CULPRIT:
        delay = 2
        Path(os.environ.get("FAULT_MARK") or os.devnull).write_text(str(time.time()))
    dist.all_reduce(next_batch(delay))
