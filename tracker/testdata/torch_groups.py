"""Use gloo groups in which a process has another rank than RANK."""
import os

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank, world = dist.get_rank(), dist.get_world_size()
last = dist.new_group([world - 1])
total = torch.tensor([rank])
dist.all_reduce(total)
dist.destroy_process_group()
if rank == world - 1:
    dist.init_process_group("gloo", rank=0, world_size=1)
print("sum", total.item(), flush=True)
os._exit(0)  # a gloo thread can abort the process during interpreter shutdown
