"""Workers that meet through files."""
import os
import time
from pathlib import Path

RANK = int(os.environ["RANK"])
WORLD = int(os.environ["WORLD_SIZE"])
CULPRIT = int(os.environ.get("CULPRIT", 2))


def meet(step):
    Path(f"at-{step}-{RANK}").touch()
    while not all(Path(f"at-{step}-{rank}").exists() for rank in range(WORLD)):
        time.sleep(0.02)


def await_flag(name):
    for _ in range(3600):
        if Path(name).exists():
            break
        time.sleep(0.5)


for step in range(1000):
    time.sleep(0.1)
    if step == 20 and RANK == CULPRIT:
        Path(os.environ.get("FAULT_MARK") or os.devnull).write_text(str(time.time()))
        await_flag("converted")
    meet(step)
