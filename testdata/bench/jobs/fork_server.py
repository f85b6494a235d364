"""fork_server.py ROUNDS N SCRIPT: import torch, and fork N ranks of SCRIPT, ROUNDS times.

Prints the seconds that the last round took.
"""
import os
import runpy
import sys
import time

import torch._dynamo  # noqa: F401
import torch.distributed.elastic.multiprocessing.errors  # noqa: F401

rounds, ranks, script = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
for attempt in range(rounds):
    port = 20000 + (os.getpid() + attempt) % 10000
    began = time.monotonic()
    for rank in range(ranks):
        if os.fork() == 0:
            os.setsid()
            os.environ.update(RANK=str(rank), WORLD_SIZE=str(ranks), MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
            runpy.run_path(script, run_name="__main__")
            os._exit(0)
    if any([os.wait()[1] for _ in range(ranks)]):
        sys.exit("a rank has failed")
print(time.monotonic() - began, flush=True)
os._exit(0)  # unloading torch is not part of the work
