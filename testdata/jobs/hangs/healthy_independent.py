"""A sweep whose workers never talk."""
import os
import subprocess
import threading
import time

RANK = int(os.environ["RANK"])

if RANK == 1:
    time.sleep(14)
elif RANK == 2:
    done = threading.Event()
    threading.Timer(14, done.set).start()
    done.wait()
elif RANK == 3:
    subprocess.run(["sleep", "14"], check=True)
