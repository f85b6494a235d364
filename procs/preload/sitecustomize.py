"""ranktop's --preload: import modules, and then fork workers on request.

Python imports this file while it starts, before it turns to the program on its
command line. The server stays in here for good. A forked worker returns, so
Python itself runs the program, with none of these frames beneath it.

A message is a 4-byte length and then fields, each ending in a NUL. A list is
its length and then its items. server.go is the other end.
"""
import os
import sys

CONTROL = 3
PROBE_ANSWER = 73

if os.environ.get("RANKTOP_PRELOAD") == "probe":
    os._exit(PROBE_ANSWER if sys.version_info >= (3, 8) else 1)


class Refusal(Exception):
    """Why a forked worker would not be like one that starts cold."""


def read_exactly(size):
    data = b""
    while len(data) < size:
        more = os.read(CONTROL, size - len(data))
        if not more:  # the agent has gone
            os._exit(0)
        data += more
    return data


def receive():
    """Return the lists of the next message."""
    fields = read_exactly(int.from_bytes(read_exactly(4), "big")).split(b"\0")[:-1]
    lists = []
    while fields:
        end = 1 + int(fields[0])
        lists.append(fields[1:end])
        fields = fields[end:]
    return lists


def send(*words):
    body = b"".join(os.fsencode(word) + b"\0" for word in words)
    data = len(body).to_bytes(4, "big") + body
    while data:
        data = data[os.write(CONTROL, data) :]


def read_file(path):
    with open(path, "rb") as file:
        return file.read()


def decoded(fields):
    return [os.fsdecode(field) for field in fields]


def program_folder():
    """Return what Python will put first on sys.path, as a list."""
    target = sys.argv[0]
    if os.path.isdir(target) or target.endswith((".zip", ".pyz")):
        return [os.path.abspath(target)]
    if getattr(sys.flags, "safe_path", False):
        return []
    if target in ("-c", "-", ""):
        return [""]
    if target == "-m":
        return [os.getcwd()]
    return [os.path.dirname(os.path.realpath(target))]


def step_aside():
    """Leave the search path as the user set it, and run the file that this one hides."""
    folder, _, rest = os.environ.pop("PYTHONPATH").partition(os.pathsep)
    if rest:
        os.environ["PYTHONPATH"] = rest
    sys.path.remove(folder)
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
        sys.modules[__name__] = this  # the import that is under way looks it up


def threads():
    """Return the names of the other threads that a fork would lose."""
    names = []
    for task in os.listdir("/proc/self/task"):
        try:
            name = read_file("/proc/self/task/" + task + "/comm").decode(errors="replace").strip()
        except OSError:  # it has just ended
            continue
        if int(task) != os.getpid() and name != "jemalloc_bg_thd":  # jemalloc does without it
            names.append(name)
    return names


def lasting_threads():
    """Return the threads that outlast a fork. OpenBLAS ends its own, and starts them anew later."""
    import time

    if threads():
        wait_for(os.fork() or os._exit(0))
    give_up = time.monotonic() + 0.5
    while threads() and time.monotonic() < give_up:
        time.sleep(0.005)
    return threads()


def wait_for(pid):
    try:
        os.waitpid(pid, 0)
    except ChildProcessError:  # a module ignores SIGCHLD
        pass


def channels():
    """Return the open sockets and pipes, which all workers would share."""
    found = set()
    for fd in os.listdir("/proc/self/fd"):
        try:
            found.add(os.readlink("/proc/self/fd/" + fd))
        except OSError:  # the listing's own
            pass
    return {name for name in found if name.startswith(("socket:", "pipe:"))}


def cuda_started():
    import ctypes

    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD | os.RTLD_LAZY)
    except OSError:
        return False
    return driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0  # an error before cuInit


def mpi_started():
    mpi = sys.modules.get("mpi4py.MPI")
    return mpi is not None and mpi.Is_initialized()


class Watch:
    """Notes what imports do that would differ between workers."""

    def __init__(self, own_variables):
        self.own_variables = own_variables
        self.module = None
        self.variable = None  # the first of own_variables that was read
        self.argument_reader = None
        self.random_seeded = False

    def __enter__(self):
        import random

        watch = self
        self.getitem, self.seed = os._Environ.__getitem__, random.seed

        def getitem(environ, name):
            if watch.module and not watch.variable and os.fsencode(name) in watch.own_variables:
                watch.variable = os.fsdecode(name)
            return watch.getitem(environ, name)

        def seed(a=None, *args, **kwargs):
            watch.random_seeded = a is not None
            watch.seed(a, *args, **kwargs)

        def noting(method):
            def noted(arguments, *args):
                if args != (0,):  # the program's name is the same for all
                    watch.argument_reader = watch.argument_reader or watch.module
                return method(arguments, *args)

            return noted

        reads = ("__getitem__", "__iter__", "__contains__")
        Arguments = type("Arguments", (list,), {name: noting(getattr(list, name)) for name in reads})
        os._Environ.__getitem__, random.seed, sys.argv = getitem, seed, Arguments(sys.argv)
        self.channels = channels()
        return self

    def __exit__(self, *_):
        self.module = None
        os._Environ.__getitem__, sys.modules["random"].seed, sys.argv = self.getitem, self.seed, list(sys.argv)

    def load(self, module):
        send("importing", module)
        self.module, failure = module, None
        try:
            __import__(module)
        except BaseException as error:
            failure = f"cannot be imported ({type(error).__name__}: {error})"
        fault = self.fault(failure)
        if fault:
            raise Refusal(f"{module} {fault}")

    def fault(self, failure):
        if self.variable:
            return f"reads {self.variable} while it is imported, which is set for each worker only later"
        if failure:
            return failure
        if cuda_started():
            return "starts CUDA while it is imported, and a forked process could not use it"
        if mpi_started():
            return "starts MPI while it is imported, which each rank has to do itself"
        lost = lasting_threads()
        if lost:
            return f"starts threads while it is imported ({', '.join(sorted(set(lost)))}), which a fork would lose"
        if channels() - self.channels:
            return "opens a socket or pipe while it is imported, which all workers would share"
        return None


def show_in_proc(arguments, environment):
    """Point /proc/PID/cmdline and environ at new text. A kernel that refuses keeps the old."""
    import ctypes

    libc = ctypes.CDLL(None)
    libc.malloc.restype = libc.sbrk.restype = ctypes.c_void_p
    cmdline, environ = (b"".join(word + b"\0" for word in words) for words in (arguments, environment))
    size = len(cmdline) + len(environ)
    start = libc.malloc(ctypes.c_size_t(size + 1))  # never freed
    ctypes.memmove(start, cmdline + environ, size)
    stat = read_file("/proc/self/stat").rpartition(b")")[2].split()
    # struct prctl_mm_map. What stays as it is comes from these fields of proc_pid_stat(5).
    code, code_end, data, data_end, heap, stack = (int(stat[field - 3]) for field in (26, 27, 45, 46, 47, 28))
    middle, no_auxv_same_exe = start + len(cmdline), 0xFFFFFFFF << 32
    layout = (ctypes.c_uint64 * 13)(
        code, code_end, data, data_end, heap, 0, stack, start, middle, middle, start + size, 0, no_auxv_same_exe
    )
    PR_SET_MM, PR_SET_MM_MAP, BRK, zero = 35, 14, 5, ctypes.c_long(0)
    while layout[BRK] != libc.sbrk(zero):  # these very calls may move the heap's end
        layout[BRK] = libc.sbrk(zero)
        libc.prctl(PR_SET_MM, ctypes.c_long(PR_SET_MM_MAP), layout, ctypes.c_long(ctypes.sizeof(layout)), zero)


def reseed(random_state):
    """Seed each global generator anew, unless an import has chosen its seed."""
    if random_state:  # a fork seeds this one by itself
        sys.modules["random"].setstate(random_state)
    numpy = sys.modules.get("numpy.random")
    if numpy:
        generator = numpy.mtrand._rand._bit_generator
        if generator._seed_seq is not None:  # numpy.random.seed drops it
            generator.state = type(generator)().state
    torch = sys.modules.get("torch")
    if torch and hasattr(torch, "default_generator"):
        seed = torch.default_generator.initial_seed()
        if seed >> 32:  # people choose small seeds, and torch draws 64 bits
            torch.default_generator.seed()


class Server:
    def __init__(self):
        import ctypes

        self.libc = ctypes.CDLL(None)
        self.arguments = sys.argv[1:]
        self.command = read_file("/proc/self/cmdline").split(b"\0")[:-1]
        del self.command[len(self.command) - len(self.arguments) :]

    def load(self):
        import gc

        modules, extras, own_variables = receive()
        folder = program_folder()
        sys.path[:0] = folder
        with Watch(own_variables) as self.watch:
            for module in decoded(modules):
                self.watch.load(module)
            try:
                for module in decoded(extras):
                    self.watch.load(module)
            except Refusal as refusal:
                send("without extras", str(refusal))
                os._exit(0)
        for entry in folder:
            if entry in sys.path:
                sys.path.remove(entry)
        self.random_state = self.watch.random_seeded and sys.modules["random"].getstate()
        for stream in (sys.stdout, sys.stderr):  # or each worker would print it again
            stream.flush()
        self.libc.fflush(None)
        gc.freeze()  # so that collections do not copy the pages that workers share
        show_in_proc([b"ranktop", b"preload"] + modules, read_file("/proc/self/environ").split(b"\0")[:-1])
        # Not getattr, which makes a lazy module import more.
        loaded = [module for module in list(sys.modules.values()) if issubclass(type(module), type(sys))]
        files = [object.__getattribute__(module, "__dict__").get("__file__") for module in loaded]
        send("ready", *(file for file in files if isinstance(file, str) and file != __file__))

    def serve(self):
        """Return in each worker."""
        import _socket

        control = _socket.socket(fileno=CONTROL)
        while True:
            mark, rights, _, _ = control.recvmsg(1, _socket.CMSG_SPACE(3 * 4))
            if not mark:
                os._exit(0)
            streams = list(memoryview(rights[0][2]).cast("i"))
            request = receive()
            if self.watch.argument_reader and decoded(request[0]) != self.arguments:
                send("refused", self.watch.argument_reader + " reads the arguments while it is imported, which differ between workers")
            elif self.fork():
                control.close()
                return self.become(streams, *request)
            for fd in streams:
                os.close(fd)

    def fork(self):
        """Return True in a new child of the agent, which adopts it when the process between ends."""
        ours, theirs = os.pipe()
        between = os.fork()
        if between == 0:
            os.close(ours)
            try:
                if os.fork() != 0:
                    os._exit(0)
                if os.isatty(1):  # as the agent starts a worker on a terminal
                    os.setpgid(0, 0)
                else:
                    os.setsid()
                os.write(theirs, b"%d" % os.getpid())
            except OSError:
                os._exit(1)
            os.close(theirs)
            return True
        os.close(theirs)
        pid = os.read(ours, 32)
        os.close(ours)
        wait_for(between)
        send(*(("forked", pid) if pid else ("failed", "cannot fork; the host may be out of memory or processes")))
        return False

    def become(self, streams, arguments, own_variables, environment, cores):
        for number, fd in enumerate(streams):
            os.dup2(fd, number)
            os.close(fd)
        if cores:
            os.sched_setaffinity(0, map(int, cores))
        for variable in own_variables:
            name, _, value = variable.partition(b"=")
            os.environb[name] = value
        if decoded(arguments) != self.arguments:  # else what an import has made of them stays
            sys.argv[1:] = decoded(arguments)
            if sys.version_info >= (3, 10):
                sys.orig_argv = decoded(self.command + arguments)
        show_in_proc(self.command + arguments, environment)
        for finder in sys.path_importer_cache.values():  # files may have come since
            getattr(finder, "invalidate_caches", object)()
        reseed(self.random_state)


def main():
    # Python would go on to run the program after an error in here, so each ends the process.
    try:
        os.set_inheritable(CONTROL, False)
        step_aside()
        server = Server()
        server.load()
        server.serve()
    except Refusal as refusal:
        send("refused", str(refusal))
        os._exit(0)
    except BaseException:
        sys.excepthook(*sys.exc_info())
        sys.stderr.flush()
        os._exit(125)


main()
