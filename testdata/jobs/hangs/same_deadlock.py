"""Independent workers with a cache."""
import os
import threading
import time
from pathlib import Path




def lookup(key):
    with cache_lock:
        return lookup(key - 1) if key == 20 else key


cache_lock = threading.Lock()
for step in range(1000):
    time.sleep(0.1)
    if step == 20:
        Path(os.environ.get("FAULT_MARK") or os.devnull).write_text(str(time.time()))
    lookup(step)
