"""Parks threads in known places, then prints their stacks as the interpreter sees them.

Usage: subject.py SCENE. The output is one line of JSON; the process ends with its stdin.
"""
import _thread
import asyncio
import json
import os
import sys
import threading
import time
import warnings

forever = threading.Lock()
forever.acquire()
parked = []


def park():
    parked.append((threading.get_ident(), threading.get_native_id())); forever.acquire()


def stack(frame):
    while frame:
        yield {"function": frame.f_code.co_name, "file": frame.f_code.co_filename, "line": frame.f_lineno}
        frame = frame.f_back


def report(count):
    while len(parked) < count:
        time.sleep(0.005)
    frames = sys._current_frames()
    threads = [{"id": tid, "main": tid == os.getpid(), "frames": list(stack(frames[ident]))} for ident, tid in parked]
    print(json.dumps({"pid": os.getpid(), "threads": threads}), flush=True)
    os.read(0, 1)
    os._exit(0)


def run(main, *others):
    for target in others:
        threading.Thread(target=target).start()
    _thread.start_new_thread(report, (1 + len(others),))
    main()


def generators():
    def inner():
        yield 1
        yield park()

    def outer():
        yield from inner()

    return [sum(x for x in outer()) for _ in range(1)]


def coroutines():
    async def inner():
        await asyncio.sleep(0)
        park()

    async def outer():
        await inner()

    asyncio.run(outer())


class Model:
    def __init__(self, last):
        if last:
            sorted([1], key=lambda _: park())


def specialized():
    for i in range(5000):
        Model(i == 4999)


def handler():
    try:
        raise ValueError
    except ValueError:
        with open(os.devnull):
            print(
                1,
                park(),
            )


def generated(name, file, body="    park()"):
    scope = {"park": park}
    exec(compile(f"def {name}():\n{body}\n", file, "exec"), scope)
    return scope[name]


def far_lines():
    wide = "    x = [" + "str(1), " * 400 + "]\n"
    generated("far", "far.py", wide + "\n" * 5000 + "    max(\n" + "\n" * 300 + "[1], key=lambda _: park())")()


class Path(str):
    pass


def subclass_name():
    function = generated("named", "x.py")
    function.__code__ = function.__code__.replace(co_filename=Path("sub/clàss.py"))
    function()


def returning():
    """Stops where a debugger does after a breakpoint on a function's last line."""

    def trace(frame, event, arg):
        if event == "return":
            park()
        return trace

    sys.settrace(trace)
    (lambda: None)()


def recurse(depth):
    return recurse(depth - 1) if depth else park()


def variety():
    run(
        lambda: recurse(20), generators, coroutines, specialized, handler, far_lines, subclass_name, returning,
        generated("café", "/données/é.py"), generated("学习", "/数据/训练.py"), generated("𠀀", "/🚀/run.py"),
    )


def deep():
    sys.setrecursionlimit(100_000)
    run(lambda: recurse(int(sys.argv[2])))


def forked():
    warnings.simplefilter("ignore")

    def fork():
        if os.fork() == 0:
            run(park, generators)
        os.wait()

    thread = threading.Thread(target=fork)
    thread.start()
    thread.join()


def undumpable():
    import ctypes

    for uid in map(int, sys.argv[2:]):
        os.setgid(uid)
        os.setuid(uid)
    ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
    run(park)


def busy():
    """Calls, yields, compiles and starts threads as fast as it can."""

    def numbers():
        for i in range(50):
            yield leaf(i)

    def leaf(i):
        return i + 1

    def churn():
        while True:
            thread = threading.Thread(target=leaf, args=(1,))
            thread.start()
            thread.join()

    def spin():
        while True:
            sum(numbers())
            for i in numbers():
                Model(False)
            eval(compile("leaf(1)", "made.py", "eval"), {"leaf": leaf})

    threading.Thread(target=churn).start()
    _thread.start_new_thread(report, (0,))
    spin()


def recompiled():
    """For each line of input, waits in a new function that takes the place of the last."""
    print(json.dumps({"pid": os.getpid()}), flush=True)
    for i in range(10, 100):
        scope = {"os": os}
        exec(compile(f"def step{i}():" + "\n" * i + " return os.read(0, 1)", f"file{i}.py", "exec"), scope)
        if not scope.pop(f"step{i}")():
            break


def replaced():
    print(json.dumps({"pid": os.getpid()}), flush=True)
    os.read(0, 1)
    os.execv(sys.argv[2], sys.argv[2:])


def subinterpreter():
    from concurrent import interpreters

    print(json.dumps({"pid": os.getpid()}), flush=True)
    source = "def wait():\n import os; os.read(0, 1); os._exit(0)\nwait()"
    interpreters.create().exec(f"exec(compile({source!r}, 'inner.py', 'exec'))")


def training():
    import torch
    import torch.distributed as dist

    class Stuck(torch.nn.Module):
        def forward(self, x):
            park()

    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    layers = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Sequential(torch.nn.Sequential(Stuck())))
    model = torch.nn.parallel.DistributedDataParallel(layers)
    run(lambda: model(torch.ones(2)), park, park, park)


globals()[sys.argv[1]]()
