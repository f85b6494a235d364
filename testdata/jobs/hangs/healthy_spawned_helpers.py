"""Averaging beside an idle spawned pool, with a rank that waits for one slow child after another."""
import multiprocessing
import subprocess
import time

from team import RANK, Team

if __name__ == "__main__":
    team, context = Team(), multiprocessing.get_context("spawn")
    with context.Pool(1) as pool:
        for step in range(30):
            time.sleep(0.1)
            if RANK == 1 and step == 10:
                subprocess.run(["sleep", "9"], check=True)
            if RANK == 1 and step == 20:
                upload = context.Process(target=time.sleep, args=(9,))
                upload.start()
                upload.join()
            team.average(pool.apply(abs, (step,)))
