"""Narrows a variable to the part that an expression reads, such as `epochs` in `args.epochs`."""

import collections
import io
import sys
import types
from typing import Any

from lehr._bytecode import AccessPath, VariableUse
from lehr._local_modules import get_namespace

#: The value of a variable that has not been assigned.
UNDEFINED = ...

_DICTIONARY_TYPES = (dict, collections.defaultdict, collections.OrderedDict, collections.Counter)
_RECORDER_TYPES = (list, set, collections.deque, io.StringIO, *_DICTIONARY_TYPES)
_RECORDING_METHODS = ("add", "append", "appendleft", "clear", "extend", "update", "write")

#: By scope and variable name: the cache, and its keys when this process first hashed it.
_initial_caches: dict[tuple[object, str], tuple[object, list[object]]] = {}


def resolve_use(value: Any, use: VariableUse, scope: object) -> tuple[object, AccessPath]:
    """Follows `use.path` as far as no code runs, and returns the value and the remaining path.

    A container to which the expression only appends resolves to None. A cache resolves to its
    initial entries. `scope` identifies the module or function that has the variable.
    """
    path = use.path
    while True:
        if use.is_cache and type(value) in _DICTIONARY_TYPES:
            return _select_initial_entries(value, (scope, use.name)), path
        if path and type(value) in _RECORDER_TYPES and path[0] in _RECORDING_METHODS:
            return None, path
        if not path or (member := _get_member(value, path[0])) is UNDEFINED:
            return value, path
        value, path = member, path[1:]


def _select_initial_entries(cache: dict[object, object], variable: tuple[object, str]) -> object:
    if variable not in _initial_caches or _initial_caches[variable][0] is not cache:
        _initial_caches[variable] = cache, list(cache)
    return {key: cache[key] for key in _initial_caches[variable][1] if key in cache}


def _get_member(value: Any, step: str | tuple[Any]) -> object:
    kind = type(value)
    if isinstance(step, tuple):
        (key,) = step
        if kind in _DICTIONARY_TYPES:
            return value.get(key, UNDEFINED)
        is_index = (
            kind in (list, tuple) and isinstance(key, int) and -len(value) <= key < len(value)
        )
        return value[key] if is_index else UNDEFINED
    if get_namespace(value):
        return sys.argv if value is sys and step == "argv" else UNDEFINED
    if issubclass(kind, type):
        member = next((vars(base)[step] for base in value.__mro__ if step in vars(base)), UNDEFINED)
        return UNDEFINED if hasattr(type(member), "__get__") else member
    if kind is types.FunctionType or hasattr(getattr(kind, step, None), "__get__"):
        return UNDEFINED
    try:
        return object.__getattribute__(value, "__dict__").get(step, UNDEFINED)
    except AttributeError:
        return UNDEFINED
