"""A worker of a pool is killed, and map waits for its result."""
import multiprocessing
import os
import signal
import time

from team import CULPRIT, RANK, Team, mark


def decode(index):
    if index == 40 and RANK == CULPRIT:
        mark()
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.1)
    return index


if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        team = Team()
        for step in range(1000):
            batch = pool.map(decode, [2 * step, 2 * step + 1])
            team.average(sum(batch))
