"""Averaging fed by a thread, with a heartbeat."""
import os
import queue
import tempfile
import threading
import time
from pathlib import Path

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])
CULPRIT = int(os.environ.get("CULPRIT", 2))


def heartbeat():
    with tempfile.TemporaryFile("w") as log:
        while True:
            print("alive at", time.ctime(), flush=True)
            print(time.time(), file=log, flush=True)
            os.fsync(log.fileno())
            time.sleep(0.25)


def feed(batches):
    for _ in range(20 if RANK == CULPRIT else 1000):
        time.sleep(0.1)
        batches.put(torch.randn(8))
    Path(os.environ.get("FAULT_MARK") or os.devnull).write_text(str(time.time()))


dist.init_process_group("gloo")
batches = queue.Queue(2)
threading.Thread(target=heartbeat, daemon=True).start()
threading.Thread(target=feed, args=(batches,), daemon=True).start()
while True:
    batch = batches.get()
    dist.all_reduce(batch)
