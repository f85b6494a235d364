"""Averaging over samples that a tool decodes."""
import os
import subprocess
import time
from pathlib import Path

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])
CULPRIT = int(os.environ.get("CULPRIT", 2))


def decode(size):
    tool = subprocess.Popen(["head", "-c", str(size), "/dev/zero"], stdout=subprocess.PIPE)
    tool.wait()
    return torch.tensor(float(len(tool.stdout.read())))


dist.init_process_group("gloo")
for step in range(1000):
    time.sleep(0.1)
    size = 100
    if step == 20 and RANK == CULPRIT:
        size = 10_000_000
        Path(os.environ.get("FAULT_MARK") or os.devnull).write_text(str(time.time()))
    dist.all_reduce(decode(size))
    print(f"step {step}", flush=True)
