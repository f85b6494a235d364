"""Averaging over a DataLoader."""
import os
import time
from pathlib import Path

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])


class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 30

    def __getitem__(self, index):
        for _ in range(100 if index == 20 and RANK == 1 else 1):
            time.sleep(0.1)
            pixels = Path(__file__).read_bytes()
        return torch.tensor(float(len(pixels)))


dist.init_process_group("gloo")
for batch in torch.utils.data.DataLoader(Images(), num_workers=1, multiprocessing_context="fork"):
    dist.all_reduce(batch)
dist.destroy_process_group()
