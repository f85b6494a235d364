"""Print all that should be the same in a forked worker and in one that starts cold."""
import atexit
import ctypes
import faulthandler
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import traceback

import heavy  # noqa: F401


def proc(name):
    with open(f"/proc/self/{name}", "rb") as file:
        return file.read()


def child():
    print("child of", os.environ["RANK"], flush=True)


def main():
    libc = ctypes.CDLL(None)
    libc.getenv.restype = ctypes.c_char_p
    print("arguments", sys.argv, getattr(sys, "orig_argv", None), proc("cmdline"))
    print("path", sys.path, sys.flags, getattr(sys.modules.get("sitecustomize"), "MARK", None))
    print("main", __name__, __file__, __spec__ and __spec__.name)
    print("frames", [(frame.filename, frame.name) for frame in traceback.extract_stack()])
    print("variables", sorted(os.environ), os.environ.get("PYTHONPATH"), os.environ["OMP_NUM_THREADS"])
    print("rank", os.environ["RANK"], libc.getenv(b"RANK"), subprocess.check_output("echo $RANK", shell=True))
    print("proc", sorted(proc("environ").split(b"\0")[:-1]) == sorted(b"=".join(pair) for pair in os.environb.items()))
    print("marker", os.environ["RANKTOP_WORKER"].split("/")[1])
    print("folder", os.getcwd(), "cores", os.sched_getaffinity(0), "files", sorted(os.listdir("/proc/self/fd")))
    print("leader", os.getsid(0) == os.getpid(), "parent", open(f"/proc/{os.getppid()}/cmdline").read().split("\0")[1])
    print("signals", [line for line in proc("status").split(b"\n") if line.startswith((b"SigBlk", b"SigIgn", b"SigCgt"))])
    print("handlers", signal.getsignal(signal.SIGINT), faulthandler.is_enabled(), threading.active_count())
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        print(stream.name, stream.isatty(), stream.line_buffering, stream.write_through, stream.encoding, flush=True)
    process = multiprocessing.get_context("spawn").Process(target=child)
    process.start()
    process.join()
    atexit.register(print, "at exit")


if __name__ == "__main__":
    main()
