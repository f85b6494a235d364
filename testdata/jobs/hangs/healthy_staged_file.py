"""Averaging in which rank 1 polls for a file that its child is staging."""
import multiprocessing
import tempfile
import time
from pathlib import Path

from team import RANK, Team


def stage(path):
    time.sleep(13)
    path.touch()


team = Team()
with tempfile.TemporaryDirectory() as folder:
    shard = Path(folder, "shard")
    for step in range(20):
        time.sleep(0.1)
        if RANK == 1 and step == 10:
            multiprocessing.get_context("fork").Process(target=stage, args=(shard,)).start()
            while not shard.exists():
                time.sleep(1)
        team.average(step)
