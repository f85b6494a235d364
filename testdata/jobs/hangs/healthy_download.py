"""Averaging that fetches a vocabulary."""
import os
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])


def download():
    server = socket.create_server(("127.0.0.1", 0))
    with socket.create_connection(server.getsockname()) as link:
        with server.accept()[0] as far_end:
            subprocess.Popen("for i in $(seq 24); do echo word; sleep 0.5; done", shell=True, stdout=far_end)
        return link.makefile().read()


dist.init_process_group("gloo")
for step in range(30):
    time.sleep(0.1)
    dist.all_reduce(torch.ones(8))
    if step == 20 and RANK == 0:
        vocabulary = ThreadPoolExecutor().submit(download).result()
dist.destroy_process_group()
