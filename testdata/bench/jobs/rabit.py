"""The parts of a classic Rabit rendezvous, with XGBoost 1.7.

rabit.py library                 print the path of libxgboost
rabit.py worker LIBRARY FOLDER   report to FOLDER/fifo, join once FOLDER/gate is unlocked, and report again
rabit.py tracker N COMMAND...    run N workers under XGBoost's own tracker
"""
import ctypes
import fcntl
import os
import sys
import time


def library():
    from xgboost.libpath import find_lib_path

    print(find_lib_path()[0])


def worker(path, folder):
    xgboost = ctypes.CDLL(path)  # importing the package would take each worker a second
    with open(folder + "/fifo", "w", buffering=1) as fifo, open(folder + "/gate") as gate:
        fifo.write(f"{os.getpid()}\n")
        fcntl.flock(gate, fcntl.LOCK_SH)
        if xgboost.XGCommunicatorInit(b"{}") != 0 or xgboost.XGCommunicatorGetWorldSize() < 2:
            sys.exit("it has not joined")
        fifo.write(f"{os.getpid()}\n")
        time.sleep(600)


def tracker(n, *command):
    import subprocess

    from xgboost.tracker import RabitTracker

    server = RabitTracker("127.0.0.1", int(n), sortby="task")
    server.start(int(n))
    for task in range(int(n)):
        subprocess.Popen(command, env=dict(os.environ, DMLC_TRACKER_URI="127.0.0.1", DMLC_TRACKER_PORT=str(server.port), DMLC_TASK_ID=str(task)))
    server.join()


{"library": library, "worker": worker, "tracker": tracker}[sys.argv[1]](*sys.argv[2:])
