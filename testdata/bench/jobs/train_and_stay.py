"""train_and_stay.py SCRIPT FOLDER: run SCRIPT's main, report to FOLDER/fifo, and sleep."""
import os
import runpy
import sys
import time

runpy.run_path(sys.argv[1])["main"]()
with open(sys.argv[2] + "/fifo", "w") as fifo:
    fifo.write(f"{os.getpid()}\n")
time.sleep(600)
