"""Averaging after warm-ups of different lengths."""
import os
import time

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])

dist.init_process_group("gloo")
time.sleep(2 + 4 * RANK)
dist.barrier()
dist.destroy_process_group()
