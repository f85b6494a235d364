"""A rank polls the status of an export that has failed."""
import time

from team import CULPRIT, RANK, Team, mark


def describe(export):
    return {"id": export, "state": "FAILED"}


def finish(export):
    while True:
        reply = describe(export)
        if reply["state"] == "DONE":
            break
        time.sleep(1)


team = Team()
for step in range(1000):
    time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
    if step == 20 and RANK == CULPRIT:
        mark()
        finish("export-1")
