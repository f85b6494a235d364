"""Quick steps of random length."""
import os
import random
import time

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])

dist.init_process_group("gloo")
random.seed(RANK)
for step in range(70):
    time.sleep(random.expovariate(10))
    dist.all_reduce(torch.ones(8))
dist.destroy_process_group()
