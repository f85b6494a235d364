"""Rank 1 drives an external simulator through a pipe, until it converges."""
import subprocess
import sys
import time

from team import RANK, Team

SOLVER = "import sys, time\nfor line in sys.stdin: time.sleep(0.6); print(float(line) / 2, flush=True)"


def relax():
    with subprocess.Popen([sys.executable, "-c", SOLVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as solver:
        residual = 1.0
        while residual > 1e-6:
            print(residual, file=solver.stdin, flush=True)
            residual = float(solver.stdout.readline())


team = Team()
for step in range(16):
    time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
    if step == 12 and RANK == 1:
        relax()
