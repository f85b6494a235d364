"""Averaging over MPI."""
import os
import time
from pathlib import Path

from mpi4py import MPI

CULPRIT = int(os.environ.get("CULPRIT", 2))

comm = MPI.COMM_WORLD
for step in range(1000):
    time.sleep(0.1)
    if step == 20 and comm.rank == CULPRIT:
        Path(os.environ.get("FAULT_MARK") or os.devnull).write_text(str(time.time()))
        settings = comm.recv(tag=7)
    total = comm.allreduce(step)
