"""Rank 0 waits for a pool of processes while the others wait for it."""
import concurrent.futures
import hashlib
import time

from team import RANK, Team


def tokenize(_):
    end = time.time() + 3
    while time.time() < end:
        hashlib.sha256(bytes(2000000)).digest()
        time.sleep(0.02)


if __name__ == "__main__":
    team = Team()
    if RANK == 0:
        with concurrent.futures.ProcessPoolExecutor(2) as pool:
            list(pool.map(tokenize, range(8)))
    team.average(0)
