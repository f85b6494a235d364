"""Rank 0 waits for a thread to drain a queue of uploads."""
import queue
import threading
import time

from team import RANK, Team


def upload(files):
    while True:
        name = files.get()
        time.sleep(0.7)
        print("uploaded", name, flush=True)
        files.task_done()


def flush_uploads():
    files = queue.Queue()
    for index in range(16):
        files.put(f"part{index}")
    threading.Thread(target=upload, args=(files,), daemon=True).start()
    files.join()


team = Team()
for step in range(16):
    time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
    if step == 12 and RANK == 0:
        flush_uploads()
