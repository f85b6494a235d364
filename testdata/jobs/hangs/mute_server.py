"""Averaging that reports to a metrics server."""
import os
import socket
import time
import urllib.request
from pathlib import Path

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])
CULPRIT = int(os.environ.get("CULPRIT", 2))


def report(port):
    urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics", timeout=600)


dist.init_process_group("gloo")
server = socket.create_server(("127.0.0.1", 0))
for step in range(1000):
    time.sleep(0.1)
    dist.all_reduce(torch.ones(8))
    if step == 20 and RANK == CULPRIT:
        Path(os.environ.get("FAULT_MARK") or os.devnull).write_text(str(time.time()))
        report(server.getsockname()[1])
