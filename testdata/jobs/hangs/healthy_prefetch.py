"""Rank 0 validates on batches that a thread fetches page by page."""
import queue
import threading
import time

from team import RANK, Team


def fetch_page(cursor):
    time.sleep(0.8)
    return [cursor] * 32, cursor + 1 if cursor < 15 else None


def prefetch(batches):
    cursor = 0
    while cursor is not None:
        rows, cursor = fetch_page(cursor)
        batches.put(rows)
    batches.put(None)


def validate():
    batches = queue.Queue(4)
    threading.Thread(target=prefetch, args=(batches,), daemon=True).start()
    return sum(sum(rows) for rows in iter(batches.get, None))


team = Team()
for step in range(16):
    time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
    if step == 12 and RANK == 0:
        validate()
