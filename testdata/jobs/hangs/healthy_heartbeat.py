"""Long uneven steps with a heartbeat."""
import os
import threading
import time

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])


def heartbeat():
    while True:
        print("alive", flush=True)
        time.sleep(0.5)


threading.Thread(target=heartbeat, daemon=True).start()
dist.init_process_group("gloo")
for step in range(3):
    deadline = time.monotonic() + (7 if RANK == step else 2)
    while time.monotonic() < deadline:
        torch.randn(100, 100).inverse()
    dist.barrier()
dist.destroy_process_group()
