"""Rank 2 records a calibration from a sensor, paced by an event."""
import random
import threading
import time

from team import RANK, Team


def calibrate(cancelled):
    readings = []
    while not cancelled.wait(0.1):
        readings.append(random.gauss(0, 1))
        if len(readings) == 125:
            return sum(readings) / len(readings)


team = Team()
for step in range(16):
    time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
    if step == 12 and RANK == 2:
        calibrate(threading.Event())
