"""Training in a thread, with a pool that tokenises."""
import multiprocessing
import os
import threading
import time
from pathlib import Path

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])
CULPRIT = int(os.environ.get("CULPRIT", 2))


def tokenise(poisoned):
    if poisoned:
        threading.Semaphore(0).acquire()
    time.sleep(0.1)
    return 1.0


def train(pool):
    dist.init_process_group("gloo")
    for step in range(1000):
        poisoned = step == 20 and RANK == CULPRIT
        if poisoned:
            Path(os.environ.get("FAULT_MARK") or os.devnull).write_text(str(time.time()))
        tokens = pool.map(tokenise, [False, poisoned])
        dist.all_reduce(torch.tensor(tokens))


with multiprocessing.get_context("fork").Pool(2) as pool:
    trainer = threading.Thread(target=train, args=(pool,))
    trainer.start()
    trainer.join()
