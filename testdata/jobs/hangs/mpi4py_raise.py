"""Averaging over MPI."""
import os
import time
from pathlib import Path

from mpi4py import MPI

CULPRIT = int(os.environ.get("CULPRIT", 2))

comm = MPI.COMM_WORLD
for step in range(1000):
    time.sleep(0.1)
    rows = 32
    if step == 20 and comm.rank == CULPRIT:
        rows = 0
        Path(os.environ.get("FAULT_MARK") or os.devnull).write_text(str(time.time()))
    total = comm.allreduce(step / rows)
