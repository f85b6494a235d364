"""Rank 1 maps a slow call over its samples with a thread pool."""
import time
from concurrent.futures import ThreadPoolExecutor

from team import RANK, Team


def grade(sample):
    time.sleep(1.2)
    return sample % 2


def grade_all():
    with ThreadPoolExecutor(2) as pool:
        return sum(pool.map(grade, range(22)))


team = Team()
for step in range(16):
    time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
    if step == 12 and RANK == 1:
        grade_all()
