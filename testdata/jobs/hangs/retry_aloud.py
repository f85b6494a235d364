"""A pipeline whose stages pass activations on."""
import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])
WORLD = int(os.environ["WORLD_SIZE"])
CULPRIT = int(os.environ.get("CULPRIT", 2))


def fetch(available):
    while not available:
        print("shard is not there yet, retrying", file=sys.stderr, flush=True)
        time.sleep(0.5)
    time.sleep(0.025)


dist.init_process_group("gloo")
x = torch.zeros(8)
for step in range(1000):
    if RANK > 0:
        dist.recv(x, RANK - 1)
    lost = step == 20 and RANK == CULPRIT
    if lost:
        Path(os.environ.get("FAULT_MARK") or os.devnull).write_text(str(time.time()))
    fetch(not lost)
    if RANK < WORLD - 1:
        dist.send(x + 1, RANK + 1)
    dist.barrier()
