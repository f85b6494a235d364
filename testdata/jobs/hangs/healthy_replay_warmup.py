"""Rank 3's learner waits until its slow actor has filled the replay buffer."""
import collections
import threading
import time

from team import RANK, Team

replay = collections.deque(maxlen=10000)
stop = threading.Event()


def act(period):
    state = 0
    while not stop.is_set():
        time.sleep(period)
        state += 1
        replay.append((state, 1.0))


team = Team()
threading.Thread(target=act, args=(0.12 if RANK == 3 else 0.01,)).start()
while len(replay) < 100:
    time.sleep(0.5)
for step in range(5):
    print("step", step, team.average(replay[-1][1]), flush=True)
stop.set()
