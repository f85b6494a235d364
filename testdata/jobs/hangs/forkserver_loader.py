"""Averaging fed by a loader that a fork server starts, as by default from Python 3.14."""
import multiprocessing
import time

from team import CULPRIT, RANK, Team, mark


def load(batches):
    for index in range(1000):
        if index == 20 and RANK == CULPRIT:
            mark()
            time.sleep(3600)
        time.sleep(0.1)
        batches.put(index)


if __name__ == "__main__":
    team, context = Team(), multiprocessing.get_context("forkserver")
    batches = context.Queue(2)
    context.Process(target=load, args=(batches,), daemon=True).start()
    while True:
        team.average(batches.get())
