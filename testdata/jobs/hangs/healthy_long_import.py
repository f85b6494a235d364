"""One rank takes long over an import before it joins."""
import importlib
import sys

from team import RANK, Team


if RANK == 2:
    with open("kernels.py", "w") as f:
        f.write("import time\nend = time.time() + 12\nwhile time.time() < end:\n    sum(range(50000))\n    time.sleep(0.02)\n")
    sys.path.insert(0, ".")
    importlib.import_module("kernels")
Team().average(1)
