"""A rank runs a shell loop that polls for a file which never comes."""
import subprocess
import time

from team import CULPRIT, RANK, Team, mark


team = Team()
for step in range(1000):
    time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
    if step == 12 and RANK == CULPRIT:
        mark()
        subprocess.run("until [ -e staged ]; do sleep 0.05; done", shell=True)
