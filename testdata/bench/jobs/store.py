"""store.py N: print how many operations a second N clients get from the launcher's TCPStore."""
import multiprocessing
import os
import sys
import time

from torch.distributed import TCPStore

SECONDS = 1


def client(number, barrier, rates):
    store = TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
    key, operations = f"key {number}", 0
    barrier.wait()
    began = time.monotonic()
    while time.monotonic() - began < SECONDS:
        store.set(key, "value")
        store.get(key)
        store.add("count", 1)
        operations += 3
    rates.put(operations / (time.monotonic() - began))


clients, forking = int(sys.argv[1]), multiprocessing.get_context("fork")
barrier, rates = forking.Barrier(clients), forking.SimpleQueue()
for number in range(clients):
    forking.Process(target=client, args=(number, barrier, rates)).start()
print(sum(rates.get() for _ in range(clients)), flush=True)
os._exit(0)  # unloading torch takes a while
