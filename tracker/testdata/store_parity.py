"""Run every TCPStore operation against PyTorch's own server and the one at
MASTER_PORT, and fail if any result differs."""
import os
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from torch.distributed import DistError, TCPStore

LONG, SHORT = timedelta(seconds=60), timedelta(milliseconds=30)


def outcome(call, *args):
    try:
        return call(*args)
    except DistError as error:
        return type(error).__name__


def random_operations(store):
    rng = random.Random(7)
    key = lambda: rng.choice("abc")
    queue = lambda: rng.choice(["q", "r"])
    value = lambda: rng.choice(["", "1", "23"])
    operations = [
        lambda: store.set(key(), value()),
        lambda: store.append(key(), value()),
        lambda: store.compare_set(key(), value(), value()),
        lambda: store.multi_set([key(), key()], [value(), value()]),
        lambda: store.delete_key(rng.choice(["a", "b", "c", "n", "q"])),
        lambda: store.add("n", rng.randint(-(2**40), 2**40)),
        lambda: store.check([key(), rng.choice(["a", "n", "q"])]),
        lambda: [store.get(k) for k in "abcn" if store.check([k])],
        lambda: store.multi_get([k for k in "abcn" if store.check([k])]),
        lambda: store.num_keys(),
        lambda: sorted(store.list_keys()),
        lambda: store.queue_push(queue(), value()),
        lambda: outcome(store.queue_pop, queue(), False),
        lambda: store.queue_len(queue()),
    ]
    for _ in range(2000):
        yield rng.choice(operations)()


def blocking_operations(store, others):
    yield outcome(store.wait, ["late"], SHORT)
    yield outcome(store.barrier, "lonely", 2, SHORT)
    yield store.get("lonely")
    large = bytes(range(256)) * 4096
    with ThreadPoolExecutor(len(others)) as pool:
        results = [pool.submit(other.multi_get, ["late", "large"]) for other in others]
        store.set("large", large)
        store.add("late", 5)
        yield [result.result() == [b"5", large] for result in results]

        results = [pool.submit(other.barrier, "all", len(others) + 1, LONG) for other in others]
        yield store.barrier("all", len(others) + 1, LONG), [result.result() for result in results]
        yield store.get("all")

        result = pool.submit(others[0].queue_pop, "jobs")
        store.queue_push("jobs", "first")
        yield result.result()


def transcript(port):
    store, *others = [TCPStore("127.0.0.1", port, 4, timeout=LONG) for _ in range(4)]
    return [*random_operations(store), *blocking_operations(store, others)]


stock = TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
want, got = transcript(stock.port), transcript(int(os.environ["MASTER_PORT"]))
for step, (a, b) in enumerate(zip(want, got)):
    assert a == b, f"step {step}: PyTorch's server gives {a!r}, ours {b!r}"
print(len(got), "results agree")
