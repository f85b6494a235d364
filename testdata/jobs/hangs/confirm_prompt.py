"""Independent workers that ask before they overwrite."""
import os
import time
from pathlib import Path

RANK = int(os.environ["RANK"])
CULPRIT = int(os.environ.get("CULPRIT", 2))

for step in range(1000):
    time.sleep(0.1)
    if step == 20 and RANK == CULPRIT:
        Path(os.environ.get("FAULT_MARK") or os.devnull).write_text(str(time.time()))
        input("overwrite the checkpoint? ")
