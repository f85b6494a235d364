"""Averaging with a heartbeat."""
import os
import threading
import time
from pathlib import Path

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])
CULPRIT = int(os.environ.get("CULPRIT", 2))


def heartbeat():
    while True:
        time.sleep(0.7)
        print("alive at", time.ctime(), flush=True)


dist.init_process_group("gloo")
threading.Thread(target=heartbeat).start()
for step in range(1000):
    time.sleep(0.1)
    batch = [1.0]
    if step == 20 and RANK == CULPRIT:
        batch = []
        Path(os.environ.get("FAULT_MARK") or os.devnull).write_text(str(time.time()))
    dist.all_reduce(torch.tensor(batch[0]))
