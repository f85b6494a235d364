"""Averaging in which rank 1's store refuses three times, and it backs off."""
import time

from team import RANK, Team


def fetch(step):
    for attempt in range(5):
        if RANK != 1 or step != 10 or attempt == 3:
            return step
        time.sleep(1.7 * 2**attempt)


team = Team()
for step in range(20):
    time.sleep(0.1)
    team.average(fetch(step))
