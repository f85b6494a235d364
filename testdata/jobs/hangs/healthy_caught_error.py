"""Averaging that survives a failed upload."""
import os
import time
import traceback

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])


def upload():
    try:
        raise ConnectionError("the bucket is busy")
    except ConnectionError:
        traceback.print_exc()
        time.sleep(6)


dist.init_process_group("gloo")
for step in range(30):
    time.sleep(0.1)
    dist.all_reduce(torch.ones(8))
    if step == 20 and RANK == 0:
        upload()
dist.destroy_process_group()
