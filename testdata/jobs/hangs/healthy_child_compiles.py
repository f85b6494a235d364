"""Averaging that builds an extension."""
import os
import subprocess
import sys
import time

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])


def build(seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        subprocess.run([sys.executable, "-c", "sum(range(10_000_000))"], check=True)


dist.init_process_group("gloo")
for step in range(30):
    time.sleep(0.1)
    dist.all_reduce(torch.ones(8))
    if step == 20 and RANK == 0:
        build(12)
dist.destroy_process_group()
