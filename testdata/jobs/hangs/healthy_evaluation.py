"""Averaging with evaluation on rank 0."""
import os
import time

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])


def predict(x):
    time.sleep(0.2)
    return x.sum()


def evaluate():
    return sum(predict(x) for x in torch.randn(60, 8))


dist.init_process_group("gloo")
for step in range(30):
    time.sleep(0.1)
    dist.all_reduce(torch.ones(8))
    if step == 20 and RANK == 0:
        evaluate()
dist.destroy_process_group()
