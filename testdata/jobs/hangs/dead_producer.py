"""A rank's producer thread returns early, and it asks the queue again and again."""
import queue
import threading
import time

from team import CULPRIT, RANK, Team, mark


def produce(batches):
    for index in range(20 if RANK == CULPRIT else 1000):
        time.sleep(0.1)
        batches.put(index)
    mark()


def next_batch(batches):
    while True:
        try:
            return batches.get(timeout=0.5)
        except queue.Empty:
            continue


batches = queue.Queue(2)
team = Team()
threading.Thread(target=produce, args=(batches,), daemon=True).start()
for step in range(1000):
    print("step", step, team.average(next_batch(batches)), flush=True)
