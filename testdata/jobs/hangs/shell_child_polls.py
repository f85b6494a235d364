"""A rank runs a shell loop that polls for a file which never comes."""
import os
import subprocess
import time

from team import RANK, Team

CULPRIT = int(os.environ.get("CULPRIT", 2))


def mark():
    with open(os.environ.get("FAULT_MARK", os.devnull), "w") as f:
        f.write(str(time.time()))


team = Team()
for step in range(1000):
    time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
    if step == 12 and RANK == CULPRIT:
        mark()
        subprocess.run("until [ -e staged ]; do sleep 0.05; done", shell=True)
