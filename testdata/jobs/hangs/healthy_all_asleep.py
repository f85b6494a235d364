"""Averaging that waits for its data."""
import os
import time

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])

dist.init_process_group("gloo")
dist.barrier()
if RANK > 0:
    time.sleep(12)
dist.barrier()
dist.destroy_process_group()
