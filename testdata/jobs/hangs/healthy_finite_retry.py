"""Rank 0 backs off three times and then gets through."""
import time

from team import RANK, Team


def fetch():
    for attempt in range(3):
        print(f"rate limited, retry {attempt}", flush=True)
        time.sleep(2 ** attempt)


team = Team()
for step in range(16):
    time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
    if step == 12 and RANK == 0:
        fetch()
