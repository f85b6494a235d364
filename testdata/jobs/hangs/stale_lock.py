"""A rank polls for a lock that it holds itself, beside a silent monitor thread."""
import os
import threading
import time

from filelock import FileLock

from team import CULPRIT, RANK, Team, mark

loads = []


def monitor():
    while True:
        loads.append(os.getloadavg())
        time.sleep(0.5)


threading.Thread(target=monitor, daemon=True).start()
team = Team()
for step in range(1000):
    if step == 20 and RANK == CULPRIT:
        forgotten = FileLock(f"shard{RANK}.lock", thread_local=False)
        holder = threading.Thread(target=forgotten.acquire)
        holder.start()
        holder.join()
        mark()
    with FileLock(f"shard{RANK}.lock"):
        time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
