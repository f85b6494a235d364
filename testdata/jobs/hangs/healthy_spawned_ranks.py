"""A worker that starts its own two ranks."""
import os
import time

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])


def train(rank, store):
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    deadline = time.monotonic() + 14 * rank
    while time.monotonic() < deadline:
        torch.randn(100, 100).inverse()
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__" and RANK == 0:
    torch.multiprocessing.spawn(train, (os.path.abspath("store"),), nprocs=2)
