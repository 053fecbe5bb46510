"""Loads a pickled objective in a new worker process, and restores the state of its caller.

Stored studies refer to the names in this module, so they must not change.
"""

import functools
import io
import mmap
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from lehr._library_settings import restore_library_settings
from lehr._module_state import ModuleRestorer, ModuleState
from lehr._project import restore_import_path
from lehr._worker import Objective


class Snapshot(NamedTuple):
    objective: bytes
    argv: list[str]
    main_attributes: dict[str, Any]
    modules: dict[str, ModuleState]
    library_settings: dict[str, bytes]


def get_main_namespace() -> dict[str, Any]:
    return vars(sys.modules["__main__"])


def make_cache_wrapper(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class _SnapshotLoader:
    def __init__(self, snapshot: Snapshot, buffer_path: str | None) -> None:
        self._buffer_path = buffer_path
        self.modules = ModuleRestorer(snapshot.modules, self.load_value)

    @functools.cached_property
    def _buffers(self) -> memoryview:
        """A copy-on-write mapping, so the workers share the pages that they do not modify."""
        with open(str(self._buffer_path), "rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))

    def load_value(self, data: bytes) -> Any:
        loader = self

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, key: Any) -> Any:
                if isinstance(key[0], int):
                    return loader._buffers[key[0] : key[0] + key[1]]
                return loader.modules.get_global(*key)

        unpickler = Unpickler(io.BytesIO(data))
        value = unpickler.load()
        get_main_namespace().update(unpickler.load())
        return value


def load_objective(path: Path, buffer_path: str | None) -> Objective:
    with path.open("rb") as file:
        restore_import_path(file)
        snapshot = pickle.load(file)
    if not isinstance(snapshot, Snapshot):
        return Objective(snapshot)
    sys.argv[:] = snapshot.argv
    sys.modules["__main__"] = sys.modules["__mp_main__"] = ModuleType("__main__")
    get_main_namespace().update(snapshot.main_attributes)
    loader = _SnapshotLoader(snapshot, buffer_path)
    objective: Objective = loader.load_value(snapshot.objective)
    loader.modules.restore_states()
    restore_library_settings(snapshot.library_settings, loader.load_value)
    return objective
