"""Native libraries across a fork: which of them prevent it, and their thread counts afterwards.

A child has only the thread that forked, so a library that still counts on a thread pool hangs.
"""

import contextlib
import ctypes
import os
import re
import sys
import threading
import time
import warnings
from pathlib import Path

_OMP_PAUSE_SOFT = 1
_OPENMP_FILE_NAME = re.compile(r"lib[gi]?omp5?(-\w+)?\.so")
# The threads of Jupyter's sockets and of the allocator, which a child does not need.
_FORK_SAFE_THREAD_NAMES = ("ZMQbg", "jemalloc_bg")
_THREAD_POLL_SECONDS = 0.005
_MAX_THREAD_POLLS = 100


class UnsafeForkError(Exception):
    """The message names the runtime that a forked process could not use."""


def _has_started_cuda() -> bool:
    torch_cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if torch_cuda is not None and torch_cuda.is_initialized():
        return True
    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
        # Fails until cuInit(), which even torch.cuda.is_available() calls.
        return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0)
    except (OSError, AttributeError):
        return False


def _list_openmp_runtimes() -> list[ctypes.CDLL]:
    """Each wheel may bundle its own copy, so there can be several."""
    lines = Path("/proc/self/maps").read_bytes().splitlines()
    paths = {os.fsdecode(line.split(maxsplit=5)[-1]) for line in lines if b"omp" in line}
    runtimes = []
    for path in paths:
        if _OPENMP_FILE_NAME.match(os.path.basename(path)):
            with contextlib.suppress(OSError):
                runtimes.append(ctypes.CDLL(path, mode=os.RTLD_NOLOAD))
    return runtimes


def _count_pool_threads(llvm_runtime: ctypes.CDLL) -> int:
    return max(0, int(llvm_runtime["__kmpc_global_num_threads"](None)) - 1)


def _is_reset_by_fork(llvm_runtime: ctypes.CDLL) -> bool:
    """Whether the runtime has a fork handler, which scikit-learn disables if imported first."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        process_id = os.fork()
    if process_id == 0:
        os._exit(min(_count_pool_threads(llvm_runtime), 1))
    return os.waitpid(process_id, 0)[1] == 0


def _list_native_thread_states() -> list[str]:
    """Returns the scheduling state, such as "R", of each thread that Python did not start."""
    python_ids = {thread.native_id for thread in threading.enumerate()}
    states = []
    for thread_id in os.listdir("/proc/self/task"):
        if int(thread_id) not in python_ids:
            with contextlib.suppress(OSError):
                status = Path(f"/proc/self/task/{thread_id}/stat").read_text(errors="replace")
                name, _, fields = status.partition("(")[2].rpartition(") ")
                if not name.startswith(_FORK_SAFE_THREAD_NAMES):
                    states.append(fields[:1])
    return states


class NativeLibraries:
    def __init__(self) -> None:
        self._thread_counts: list[tuple[ctypes.CDLL, int]] = []
        self._fork_safe_thread_count = 0
        self._has_openmp = False

    def prepare_fork(self) -> None:
        """Ends the idle OpenMP threads, which restart later. May raise UnsafeForkError."""
        if _has_started_cuda():
            raise UnsafeForkError("it has initialized CUDA")
        for runtime in _list_openmp_runtimes():
            self._has_openmp = True
            if hasattr(runtime, "__kmpc_global_num_threads"):
                self._prepare_llvm_runtime(runtime)
            elif hasattr(runtime, "omp_pause_resource_all"):
                runtime.omp_pause_resource_all(_OMP_PAUSE_SOFT)

    def _prepare_llvm_runtime(self, runtime: ctypes.CDLL) -> None:
        """The runtimes of LLVM and Intel restart in a child, with the default thread count.

        Pausing them is no alternative: a soft pause keeps the threads, and a hard pause frees the
        locks of critical sections, to which the program still points.
        """
        self._thread_counts.append((runtime, runtime.omp_get_max_threads()))
        # An explicit request makes each child register the handler again, so its own fork hangs.
        if os.environ.get("KMP_INIT_AT_FORK", "").lower() in ("true", "1", "on", "yes"):
            raise UnsafeForkError("KMP_INIT_AT_FORK is enabled")
        if (pool_size := _count_pool_threads(runtime)) == 0:
            return
        if not _is_reset_by_fork(runtime):
            raise UnsafeForkError("it has started OpenMP threads")
        self._fork_safe_thread_count += pool_size

    def check_threads(self) -> None:
        """Raises UnsafeForkError if another native thread exists and is not about to exit."""
        idle_count = 0
        for _ in range(_MAX_THREAD_POLLS):
            states = _list_native_thread_states()
            # Debuggers hide their Python threads from the threading module.
            hidden_count = max(0, len(sys._current_frames()) - threading.active_count())
            if len(states) <= self._fork_safe_thread_count + hidden_count:
                return
            idle_count = idle_count + 1 if set(states) == {"S"} else 0
            if idle_count == 3:
                break
            time.sleep(_THREAD_POLL_SECONDS)
        raise UnsafeForkError("a native library has started threads")

    def limit_threads(self, limit_text: str | None, is_exact: bool) -> None:
        """Applies OMP_NUM_THREADS in the child to libraries that were loaded before it was set.

        Unless `is_exact`, a library keeps a lower thread count.
        """
        for runtime, thread_count in self._thread_counts:
            runtime.omp_set_num_threads(thread_count)
        if not (limit_text or "").isdigit() or not (self._has_openmp or "numpy" in sys.modules):
            return
        import threadpoolctl

        limit = int(limit_text or 1)
        for library in threadpoolctl.ThreadpoolController().lib_controllers:
            library.set_num_threads(limit if is_exact else min(limit, library.num_threads or limit))
        torch = sys.modules.get("torch")
        if torch is not None and hasattr(torch, "set_num_threads"):
            torch.set_num_threads(limit if is_exact else min(limit, torch.get_num_threads()))
