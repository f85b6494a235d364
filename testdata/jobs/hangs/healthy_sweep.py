"""Rank 0 runs a small search in joblib's threads, whose trials wait for a device."""
import time

from joblib import Parallel, delayed

from team import RANK, Team


def epoch(loss):
    time.sleep(0.3)
    return loss * 0.9


def trial(rate):
    loss, best, stale = 1.0, 1.0, 0
    while stale < 3:
        loss = max(epoch(loss), 0.17)
        best, stale = min(best, loss), 0 if loss < best else stale + 1
    return best * rate


team = Team()
if RANK == 0:
    Parallel(n_jobs=2, prefer="threads")(delayed(trial)(rate) for rate in (0.1, 0.2, 0.3, 0.4))
for step in range(5):
    print("step", step, team.average(1), flush=True)
