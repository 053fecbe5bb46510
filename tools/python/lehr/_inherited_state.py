"""The Python objects that a fork invalidates: buffers, streams, locks, pools and exit handlers."""

import atexit
import contextlib
import ctypes
import fcntl
import io
import os
import stat
import sys
import threading
import weakref
from collections.abc import Iterator
from typing import Any

from lehr._instances import find_buffered_files, find_inherited_instances, list_imported_types
from lehr._random_state import capture_global_states, restore_global_states

_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3", "-wal", "-shm", "-journal")
# Their streams need the threads or the memory of the caller, and their threads hold no user's lock.
_HOST_PACKAGES = ("ipykernel", "IPython", "google", "marimo", "_pytest", "tqdm")
_POOL_TYPES = (
    "concurrent.futures.thread.ThreadPoolExecutor",
    "concurrent.futures.process.ProcessPoolExecutor",
    "multiprocessing.pool.Pool",
)
_LOKY_PACKAGES = ("loky", "joblib.externals.loky")


def _is_host_object(value: object) -> bool:
    return type(value).__module__.partition(".")[0] in _HOST_PACKAGES


def _iter_regular_files() -> Iterator[tuple[int, int]]:
    """Yields the descriptor and the flags of each open file that Python may buffer."""
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            path = os.readlink(f"/proc/self/fd/{name}")
            is_excluded = path.endswith(_DATABASE_SUFFIXES) or path.startswith("/memfd:")
            if int(name) > 2 and not is_excluded and stat.S_ISREG(os.fstat(int(name)).st_mode):
                yield int(name), fcntl.fcntl(int(name), fcntl.F_GETFL)


def _flush_files(files: list[Any]) -> None:
    for file in files:
        try:
            file.flush()
        except Exception:
            continue


def _find_writable_files() -> list[Any]:
    if all(flags & os.O_ACCMODE == os.O_RDONLY for _, flags in _iter_regular_files()):
        return []
    files = []
    for file in find_buffered_files():
        with contextlib.suppress(Exception):
            if file.writable() and stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                files.append(file)
    return files


class InheritedState:
    """Construct it immediately before the fork: it flushes, so that no output is written twice."""

    def __init__(self) -> None:
        self._flush_c_streams = ctypes.CDLL(None).fflush
        self._files = [*_find_writable_files(), sys.__stdout__, sys.__stderr__]
        self._has_threads = any(
            thread is not threading.current_thread() and not _is_host_object(thread)
            for thread in threading.enumerate()
        )
        # The random module reseeds itself in a child process.
        self._random_states = capture_global_states(["random"])
        self._pools: list[Any] = []
        self.flush_files()

    def flush_files(self) -> None:
        _flush_files([sys.stdout, sys.stderr, *self._files])
        self._flush_c_streams(None)

    def reset_in_server(self) -> None:
        for file in self._files:
            buffer = getattr(file, "buffer", file)
            if type(buffer) is io.BufferedWriter and not buffer.closed:
                # Replaces the lock, which a thread of the caller may have held.
                io.BufferedWriter.__init__(buffer, buffer.raw)
        if self._has_threads:
            self._release_locks()
        _forget_child_processes()
        atexit._clear()
        finalize: Any = weakref.finalize
        for finalizer in list(finalize._registry):
            finalizer.atexit = False
        finalize._registered_with_atexit = False

    def reset_in_worker(self) -> None:
        """Requires that the standard descriptors are already those of the worker."""
        sys.stdin = open(0, closefd=False)  # noqa: SIM115
        _reset_output_stream("stdout", 1)
        _reset_output_stream("stderr", 2)
        _separate_read_offsets()
        _disconnect_notebook()
        if util := sys.modules.get("multiprocessing.util"):
            util._finalizer_registry.clear()
            util._run_after_forkers()
        for pool in self._pools:
            _restart_pool(pool)
        restore_global_states(self._random_states)

    def _release_locks(self) -> None:
        """Releases the locks of the caller's other threads, and finds their pools."""
        lock_types = (type(threading.Lock()), type(threading.RLock()))
        for value in find_inherited_instances(*lock_types, *list_imported_types(*_POOL_TYPES)):
            instance: Any = value
            if not isinstance(value, lock_types):
                self._pools.append(instance)
            elif instance.acquire(blocking=False):
                instance.release()
            else:
                instance._at_fork_reinit()


def _reset_output_stream(name: str, descriptor: int) -> None:
    """Unbuffers a standard stream, and ends a redirection that works only in the caller."""
    old_stream, stream = getattr(sys, name), getattr(sys, f"__{name}__")
    try:
        stream.reconfigure(line_buffering=True)
    except (AttributeError, OSError, ValueError):
        stream = open(descriptor, "w", buffering=1, closefd=False)  # noqa: SIM115
    is_in_memory = isinstance(getattr(old_stream, "buffer", old_stream), io.StringIO | io.BytesIO)
    if not (is_in_memory or _is_host_object(old_stream)):
        return
    setattr(sys, name, stream)
    for reference in getattr(sys.modules.get("logging"), "_handlerList", ()):
        handler = reference()
        if getattr(handler, "__dict__", {}).get("stream") is old_stream:
            handler.stream = stream


def _disconnect_notebook() -> None:
    """Makes display() print to the log, because the kernel's sockets belong to the caller."""
    shell_types = list_imported_types("ipykernel.zmqshell.ZMQInteractiveShell")
    shell = sys.modules["IPython"].get_ipython() if shell_types else None
    if shell is not None:
        shell.display_pub = sys.modules["IPython.core.displaypub"].DisplayPublisher(shell=shell)
        if kernel := getattr(shell, "kernel", None):
            kernel._allow_stdin = False


def _separate_read_offsets() -> None:
    """Reopens the read-only files, because processes share the offset of an inherited one."""
    for descriptor, flags in list(_iter_regular_files()):
        if flags & os.O_ACCMODE == os.O_RDONLY:
            with contextlib.suppress(OSError), open(f"/proc/self/fd/{descriptor}", "rb", 0) as file:
                file.seek(os.lseek(descriptor, 0, os.SEEK_CUR))
                os.dup2(file.fileno(), descriptor, os.get_inheritable(descriptor))


def _forget_child_processes() -> None:
    """Makes multiprocessing and joblib start their own processes instead of using the caller's."""
    if module := sys.modules.get("multiprocessing.process"):
        module._children.clear()
    if module := sys.modules.get("multiprocessing.forkserver"):
        module._forkserver.__init__()
    if module := sys.modules.get("concurrent.futures.process"):
        module._threads_wakeups.clear()
    for package in _LOKY_PACKAGES:
        if module := sys.modules.get(f"{package}.reusable_executor"):
            vars(module)["_executor"] = None
            sys.modules[f"{package}.process_executor"]._threads_wakeups.clear()


def _restart_pool(pool: Any) -> None:
    """Initializes an open pool again, since its threads exist only in the caller."""
    base = next(base for base in list_imported_types(*_POOL_TYPES) if isinstance(pool, base))
    initialize: Any = vars(base)["__init__"]
    state = vars(pool)
    setup = state.get("_initializer"), state.get("_initargs", ())
    if state.get("_state") == "RUN":
        initialize(pool, pool._processes, *setup, pool._maxtasksperchild, pool._ctx)
    elif state.get("_shutdown") is False:
        pool._threads.clear()
        pool._idle_semaphore = threading.Semaphore(0)
        pool._work_queue = type(pool._work_queue)()
    elif state.get("_shutdown_thread") is False:
        task_limit = pool._max_tasks_per_child
        initialize(
            pool, pool._max_workers, pool._mp_context, *setup, max_tasks_per_child=task_limit
        )


def run_exit_handlers() -> None:
    """Does what the interpreter does at exit, for the objects that the worker has created."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    if util := sys.modules.get("multiprocessing.util"):
        util._exit_function()
    _flush_files(_find_writable_files())
