"""Averaging with a cache that a file lock guards."""
import fcntl
import os
import tempfile
import time
from pathlib import Path

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])
CULPRIT = int(os.environ.get("CULPRIT", 2))


def locked(path):
    file = open(path)
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


dist.init_process_group("gloo")
with tempfile.NamedTemporaryFile() as cache:
    for step in range(1000):
        time.sleep(0.1)
        held = locked(cache.name)
        if step == 20 and RANK == CULPRIT:
            Path(os.environ.get("FAULT_MARK") or os.devnull).write_text(str(time.time()))
        else:
            held.close()
        pending = dist.all_reduce(torch.ones(8), async_op=True)
        pending.wait()
