"""The C++ optimizer in the current process. See tools/python/native/search_handle.cpp."""

import ctypes
import functools
import json
import weakref
from typing import Any

from lehr._program import EXECUTABLE, InputError


@functools.cache
def _load_library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(EXECUTABLE.with_name("liblehr-python.so")))
    library.lehr_create_search.restype = ctypes.c_void_p
    library.lehr_destroy_search.argtypes = [ctypes.c_void_p]
    library.lehr_destroy_search.restype = None
    library.lehr_call_search.argtypes = [ctypes.c_void_p, ctypes.c_char_p]
    library.lehr_call_search.restype = ctypes.c_char_p
    return library


class NativeSearch:
    """A define-by-run search. Not thread-safe; its calls release the GIL."""

    def __init__(self, optimizer: object, seed: int) -> None:
        self._library = _load_library()
        self._handle = self._library.lehr_create_search()
        # At interpreter exit, a daemon thread may still be using the handle.
        finalizer = weakref.finalize(self, self._library.lehr_destroy_search, self._handle)
        finalizer.atexit = False  # type: ignore[misc]
        self.call_method("configure", optimizer=optimizer, seed=seed % 2**64)

    def call_method(self, method: str, **arguments: object) -> Any:
        """Raises InputError if the library rejects an argument."""
        message = json.dumps({"method": method, **arguments})
        reply = json.loads(self._library.lehr_call_search(self._handle, message.encode()))
        if "error" in reply:
            raise InputError(reply["error"])
        return reply["result"]
