"""Pickles an objective with the state that a new process needs to behave like the caller.

The file holds two pickles: the import path, and a Snapshot. Earlier releases stored the function in
place of the snapshot.
"""

import contextlib
import functools
import io
import math
import os
import pickle
import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, BinaryIO

import cloudpickle

from lehr import _unpickling
from lehr._library_settings import capture_library_settings
from lehr._module_state import LocalModules
from lehr._project import capture_import_path
from lehr._unpickling import Snapshot
from lehr._worker import Objective

#: A larger objective is stored only on request.
MAX_STORED_BYTES = 8_000_000

_MIN_SHARED_BYTES = 1 << 16
_BUFFER_ALIGNMENT = 64
_CACHE_WRAPPER_TYPE = type(functools.cache(len))
_LOCK_FACTORIES: dict[type, Any] = {
    type(threading.Lock()): threading.Lock,
    type(threading.RLock()): threading.RLock,
}


class _SizeLimitExceeded(BaseException):
    pass


class _MainNamespace:
    """Unpickles as the globals of `__main__`, so that the script's functions keep sharing them."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickling.get_main_namespace, ()


class _Session:
    """The state that the pickles of one snapshot share."""

    def __init__(self, max_bytes: float, buffer_file: BinaryIO | None) -> None:
        self.remaining_bytes = max_bytes
        self.buffer_file = buffer_file
        self.modules = LocalModules()

    def dump_value(self, value: object) -> bytes:
        """Returns two pickles: `value`, and the definitions of `__main__` that it contains."""
        output = _LimitedOutput(self)
        pickler = _Pickler(output, self)
        pickler.dump(value)
        pickler.dump(dict(pickler.main_definitions))
        return output.getvalue()


class _LimitedOutput(io.BytesIO):
    def __init__(self, session: _Session) -> None:
        super().__init__()
        self._session = session

    def write(self, data: Any) -> int:
        self._session.remaining_bytes -= memoryview(data).nbytes
        if self._session.remaining_bytes < 0:
            raise _SizeLimitExceeded
        return super().write(data.raw() if isinstance(data, pickle.PickleBuffer) else data)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, output: BinaryIO, session: _Session) -> None:
        super().__init__(output, protocol=5)
        self._session = session
        self._main = getattr(sys.modules["__main__"], "__dict__", {})
        self.globals_ref[id(self._main)] = _MainNamespace()
        self.main_definitions: dict[str, Any] = {}

    def persistent_id(self, value: Any) -> object:
        if type(value) is pickle.PickleBuffer:
            return self._share_buffer(value.raw())
        if issubclass(type(value), CodeType | FunctionType | ModuleType | type):
            self._session.modules.add_dependencies(value)
            return None
        return self._session.modules.get_reference(value)

    def reducer_override(self, value: Any) -> Any:
        value_type = type(value)
        if issubclass(value_type, FunctionType | type) or value_type is _CACHE_WRAPPER_TYPE:
            name = getattr(value, "__name__", "")
            if self._main.get(name) is value:
                self.main_definitions[name] = value
        if value_type is _CACHE_WRAPPER_TYPE and (
            value.__module__ == "__main__" or "<" in getattr(value, "__qualname__", "<")
        ):
            return _unpickling.make_cache_wrapper, (value.__wrapped__, value.cache_parameters())
        if value_type is io.TextIOWrapper and value not in (sys.stdout, sys.stderr):
            path = getattr(value, "name", None)
            if self._session.buffer_file and isinstance(path, str) and value.writable():
                value.flush()
                return open, (os.path.abspath(path), "a", 1, value.encoding)
        for lock_type, make_lock in _LOCK_FACTORIES.items():
            if value_type is lock_type:
                return make_lock, ()
        return super().reducer_override(value)

    def _share_buffer(self, data: memoryview) -> tuple[int, int] | None:
        """Returns the offset and size in the buffer file, which the workers map without a copy."""
        file = self._session.buffer_file
        if file is None or data.nbytes < _MIN_SHARED_BYTES:
            return None
        offset = file.seek(file.tell() + -file.tell() % _BUFFER_ALIGNMENT)
        file.write(data)
        return offset, data.nbytes


def dump_objective(
    objective: Objective,
    variable_names: Iterable[str],
    file: BinaryIO,
    *,
    buffer_file: BinaryIO | None = None,
    max_bytes: float = math.inf,
) -> None:
    """Pickles `objective` to `file`. `variable_names` are the keys of the study's `env`."""
    session = _Session(max_bytes, buffer_file)
    pickled_objective = session.dump_value(objective)
    modules = session.modules.capture_states(session.dump_value, variable_names)
    settings = capture_library_settings(session.modules.get_used_packages(), session.dump_value)
    script = getattr(sys.modules["__main__"], "__file__", None)
    script_spec = getattr(sys.modules["__main__"], "__spec__", None)
    main_attributes = {"__package__": getattr(script_spec, "parent", None)}
    if script:
        main_attributes["__file__"] = script
    pickle.dump(capture_import_path(), file)
    pickle.dump(Snapshot(pickled_objective, sys.argv, main_attributes, modules, settings), file)


def store_objective(
    objective: Objective,
    variable_names: Iterable[str],
    path: Path,
    has_size_limit: bool,
    is_changed: bool,
) -> None:
    """Atomically writes the objective to `path`, or the reason for its absence to a .txt file.

    A large file is written only once, unless `is_changed`.
    """
    if not is_changed and path.exists() and path.stat().st_size > MAX_STORED_BYTES:
        return
    temporary_path = path.with_name(f".{path.name}")
    reason = None
    try:
        with temporary_path.open("wb") as file:
            max_bytes = MAX_STORED_BYTES if has_size_limit else math.inf
            dump_objective(objective, variable_names, file, max_bytes=max_bytes)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    except _SizeLimitExceeded:
        reason = (
            f"its data exceeds {MAX_STORED_BYTES // 10**6} MB, and `save_data=True` was not set"
        )
    except Exception as error:
        if not has_size_limit:
            raise
        reason = f"pickling it failed: {error}"
    finally:
        temporary_path.unlink(missing_ok=True)
    path.with_suffix(".txt").unlink(missing_ok=True)
    if reason:
        path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            path.with_suffix(".txt").write_text(reason + "\n", errors="replace")
