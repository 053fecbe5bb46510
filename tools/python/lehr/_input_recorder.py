"""Records the inputs that trials read, through an audit hook and wrappers of os.environ."""

import contextlib
import functools
import glob
import os
import re
import sys
import threading
import time
from types import FrameType
from typing import Any

from lehr._input_log import InputLog, hash_variable
from lehr._local_modules import get_namespace, is_local_namespace, list_project_roots

#: A file that was modified after this time is an output. tune() resets it before it forks.
start_time_ns = time.time_ns()

_MAX_RECHECKED_INPUTS = 64
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_GLOB_EVENTS = ("glob.glob/2", "pathlib.Path.glob", "pathlib.Path.rglob")
_EVENTS = {"open", "os.listdir", "os.scandir", "os.mkdir", "os.remove", "os.rename", *_GLOB_EVENTS}
_SOURCE_READERS = ("importlib", "_frozen_importlib", "zipimport", "tokenize", "pkg_resources")
_LIBRARY_PATH = r"/((site|dist)-packages|__pycache__|\.cache|\.git)/|\.(pyc|so)/$"
_SYSTEM_DIRECTORIES = "/dev /etc /lib /proc /run/user /sys /usr/lib /usr/share /var/cache"
# Credentials, and what describes the machine, the job or the worker.
_IGNORED_VARIABLE = (
    r"(LEHR|SLURM|PBS|LSB|SSH|XDG)_.*|(.*_)?(TOKEN|SECRET|PASSWORD|(API|ACCESS|SECRET)_KEY)(_ID)?"
    r"|.*_(THREADS|VISIBLE_DEVICES)|(PYTHON|LD_LIBRARY_)?PATH|HOSTNAME|TMPDIR|PWD|TERM|DISPLAY"
)

#: By the thread that runs the trial. The events of any other thread go to the last one.
_active_recorders: dict[int, "InputRecorder"] = {}
_busy_thread_ids: set[int] = set()


class InputRecorder:
    """A context manager for one trial at a time. The processes that a trial forks also record."""

    def __init__(self, study_directory: str) -> None:
        self._log = InputLog(study_directory)
        self._start_time_ns = start_time_ns
        self._trial_inputs: set[tuple[str, str]] = set()
        roots = [root + os.sep for root in list_project_roots()]
        directories = [*_SYSTEM_DIRECTORIES.split(), sys.prefix, sys.base_prefix]
        prefixes = [os.path.join(directory, "") for directory in directories]
        prefixes.append(os.path.expanduser("~/."))
        script = get_namespace(sys.modules.get("__main__")).get("__file__") or os.devnull
        self._ignored_prefixes = (
            *(prefix for prefix in prefixes if not any(root.startswith(prefix) for root in roots)),
            *(os.path.abspath(path) + os.sep for path in (study_directory, script)),
            os.path.dirname(__file__) + os.sep,
        )
        _install_hooks()

    def __enter__(self) -> None:
        _active_recorders[threading.get_ident()] = self

    def __exit__(self, *exception_info: object) -> None:
        _active_recorders.pop(threading.get_ident(), None)
        while self._trial_inputs:
            self._detect_native_writes(*self._trial_inputs.pop())

    def handle_event(self, event: str, arguments: tuple[Any, ...], frame: FrameType | None) -> None:
        if event in ("variable", "output"):
            if not re.fullmatch(_IGNORED_VARIABLE, arguments[0]):
                self._record_key(event, f"${arguments[0]}")
            return
        module_name = str(frame and frame.f_globals.get("__name__"))
        if module_name.startswith(_SOURCE_READERS) or isinstance(arguments[0], int):
            return
        path = os.fsdecode(arguments[0] or os.curdir)
        if event == "open":
            self._record_path("output" if arguments[2] & _WRITE_FLAGS else "file", path)
        elif event == "glob.glob/2":
            root = glob.escape(os.fsdecode(arguments[2] or ""))
            self._record_path("glob", os.path.join(root, path))
        elif event in _GLOB_EVENTS:
            infix = "**" if event.endswith("rglob") else ""
            self._record_path("glob", os.path.join(glob.escape(path), infix, arguments[1]))
        elif event in ("os.listdir", "os.scandir"):
            is_glob = module_name.partition(".")[0] in ("glob", "pathlib")
            if not is_glob or (frame and frame.f_code.co_name == "iterdir"):
                self._record_path("glob", os.path.join(glob.escape(path), "*"))
        elif event == "os.rename":
            self._record_path("output", os.fsdecode(arguments[1]))
        elif event == "os.remove" or not os.path.exists(path):
            self._record_path("output", path)

    def _record_path(self, kind: str, path: str) -> None:
        absolute_path = os.path.abspath(path) + os.sep
        is_ignored = absolute_path.startswith(self._ignored_prefixes)
        if not is_ignored and not re.search(_LIBRARY_PATH, absolute_path):
            key = self._log.make_key(path)
            if kind != "output" and len(self._trial_inputs) < _MAX_RECHECKED_INPUTS:
                self._trial_inputs.add((kind, key))
            self._record_key(kind, key)

    def _is_recorded(self, kind: str, key: str) -> bool:
        return (kind, key) in self._log.states or ("output", key) in self._log.states

    def _is_recent(self, time_ns: int) -> bool:
        return self._start_time_ns < time_ns <= time.time_ns()

    def _record_key(self, kind: str, key: str) -> None:
        if self._is_recorded(kind, key):
            return
        self._log.read_entries()
        if self._is_recorded(kind, key):
            return
        state: Any = None
        if kind == "variable":
            state = hash_variable(key[1:])
        elif kind == "glob":
            state = self._log.list_matches(key)
            # A native library, which raises no audit event, may read the matches of `*.png`.
            if os.path.splitext(key)[1][1:].isalnum():
                for match in state:
                    self._record_key("file", match)
        elif kind == "file":
            state = self._log.read_file_state(key)
            if state and self._is_recent(state[1]):
                kind, state = "output", None
        self._log.append_entries([(kind, key, state)])

    def _detect_native_writes(self, kind: str, key: str) -> None:
        """Finds the outputs of writers such as torch.save(), which raise no audit event."""
        if kind == "glob":
            if self._get_recent_time(os.path.dirname(key)):
                for match in filter(self._get_recent_time, self._log.list_matches(key)):
                    if match not in self._log.states.get((kind, key), ()):
                        self._record_key("output", match)
        elif ("output", key) not in self._log.states and (time_ns := self._get_recent_time(key)):
            self._log.read_entries()
            # A single modification of an existing file may be an edit by the user.
            previous_time_ns = self._log.states.get(("modified", key))
            if not self._log.states.get((kind, key)) or previous_time_ns not in (None, time_ns):
                self._record_key("output", key)
            elif previous_time_ns is None:
                self._log.append_entries([("modified", key, time_ns)])

    def _get_recent_time(self, key: str) -> int | None:
        """Returns the modification time, if the path was modified since the call of tune()."""
        try:
            time_ns = os.stat(self._log.get_path(key)).st_mtime_ns
        except (OSError, ValueError):
            return None
        return time_ns if self._is_recent(time_ns) else None


def _dispatch_event(event: str, arguments: tuple[Any, ...], frame: FrameType | None) -> None:
    thread_id = threading.get_ident()
    if thread_id in _busy_thread_ids:
        return
    _busy_thread_ids.add(thread_id)
    try:
        # An exception would replace the result of the trial's own call.
        with contextlib.suppress(OSError, ValueError, TypeError, IndexError):
            recorder = _active_recorders.get(thread_id) or [*_active_recorders.values()][-1]
            recorder.handle_event(event, arguments, frame)
    finally:
        _busy_thread_ids.discard(thread_id)


def _handle_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS and _active_recorders:
        _dispatch_event(event, arguments, sys._getframe().f_back)


def _find_caller() -> FrameType:
    """Returns the frame that has called a method of os.environ, directly or through getenv()."""
    frame = sys._getframe(2)
    accessors = ("get", "getenv", "__contains__", "expandvars", "setdefault")
    while frame.f_back and frame.f_code.co_name in accessors:
        if is_local_namespace(frame.f_globals):
            break
        frame = frame.f_back
    return frame


def _wrap_environ(environ_type: Any) -> None:
    """Replaces methods instead of the type, which the fingerprint of an objective may contain."""
    get_item, set_item = environ_type.__getitem__, environ_type.__setitem__
    iterate_names = environ_type.__iter__
    # The code and the instruction of the last copy, as in `{**os.environ}`, which is no input.
    copy_location = None

    def get_variable(environ: Any, name: str) -> Any:
        if _active_recorders:
            frame = _find_caller()
            is_copy = (frame.f_code, frame.f_lasti) == copy_location
            if not is_copy and is_local_namespace(frame.f_globals):
                _dispatch_event("variable", (name,), None)
        return get_item(environ, name)

    def set_variable(environ: Any, name: str, value: str) -> None:
        is_changed = environ._data.get(environ.encodekey(name)) != environ.encodevalue(value)
        if _active_recorders and is_changed:
            _dispatch_event("output", (name,), None)
        set_item(environ, name, value)

    def iterate_variables(environ: Any) -> Any:
        nonlocal copy_location
        frame = sys._getframe(1)
        if frame.f_back and frame.f_globals.get("__name__") == "collections.abc":
            frame = frame.f_back
        copy_location = frame.f_code, frame.f_lasti
        return iterate_names(environ)

    environ_type.__getitem__, environ_type.__setitem__ = get_variable, set_variable
    environ_type.__iter__ = iterate_variables


@functools.cache
def _install_hooks() -> None:
    sys.addaudithook(_handle_audit_event)
    os.register_at_fork(after_in_child=_busy_thread_ids.clear)
    _wrap_environ(type(os.environ))
