"""Rank 0 runs a command that sleeps for 11 s."""
import os
import time

from team import RANK, Team


team = Team()
for step in range(16):
    time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
    if step == 12 and RANK == 0:
        os.system("sleep 11; true")
