"""The ranks take turns under a lock on a shared cache."""
import time

from filelock import FileLock

from team import RANK, Team


def extract():
    time.sleep(4)  # a slow network disk


team = Team()
team.average(0)
with FileLock("cache.lock"):
    extract()
for step in range(5):
    print("step", step, team.average(RANK), flush=True)
