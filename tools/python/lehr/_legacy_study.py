"""Compares an objective with a study that has no `fingerprint` key, only a pickled function."""

import functools
import hashlib
import inspect
import pickle
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType

from lehr._fingerprint import FUNCTION_ITEM, compute_fingerprint


def find_legacy_changes(function: object, items: dict[str, str], pickle_path: Path) -> list[str]:
    """Returns the names of the `items` of `function` that differ from the stored function's."""
    if pickle_path.name != f"function-{_hash_code(function)}.pickle":
        return [FUNCTION_ITEM]
    try:
        with pickle_path.open("rb") as file:
            pickle.load(file)  # The import path.
            stored_items = compute_fingerprint(pickle.load(file)).items
    except Exception:
        return []  # The data is unknown, for example because a library has renamed a class.
    return [name for name in items if stored_items.get(name, items[name]) != items[name]]


def _hash_code(function: object) -> str:
    """Returns 12 hexadecimal digits that identify the code of `function`.

    The hash covers its bytecode, the functions and classes of its module that it references, and
    their constant values. It ignores comments, formatting, data objects and other modules. Stored
    studies contain the hash, so it must remain stable across releases.
    """
    module = getattr(getattr(function, "func", function), "__module__", None)
    hash_inputs = list(_iter_hash_inputs(function, module, set()))
    return hashlib.sha256(ascii(hash_inputs).encode()).hexdigest()[:12]


def _iter_code_objects(code: CodeType) -> Iterator[CodeType]:
    """Yields `code` and all code objects nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_code_objects(constant)


def _iter_hash_inputs(value: object, module: str | None, visited_ids: set[int]) -> Iterator[object]:
    if isinstance(value, str | int | float | None):
        yield value
    elif isinstance(value, frozenset):
        yield sorted(map(ascii, value))
    elif isinstance(value, tuple):
        for item in value:
            yield from _iter_hash_inputs(item, module, visited_ids)
    elif id(value) not in visited_ids:
        visited_ids.add(id(value))
        if callable(value):
            yield from _iter_hash_inputs(_get_dependencies(value, module), module, visited_ids)


def _get_dependencies(value: object, module: str | None) -> tuple[object, ...]:
    """Returns the code and values that a callable references, or () if it is outside `module`."""
    if isinstance(value, functools.partial):
        return value.func, value.args, *value.keywords.items()
    if getattr(value, "__module__", None) != module:
        return ()
    value = inspect.unwrap(getattr(value, "__func__", value))  # type: ignore[arg-type]
    if not isinstance(value, FunctionType):
        value_class = value if isinstance(value, type) else type(value)
        return tuple(filter(inspect.isfunction, vars(value_class).values()))
    code_objects = list(_iter_code_objects(value.__code__))
    return (
        *((code.co_code.hex(), code.co_names, code.co_consts) for code in code_objects),
        *(value.__globals__.get(name) for code in code_objects for name in code.co_names),
        *(cell.cell_contents for cell in value.__closure__ or ()),
        value.__defaults__,
        *(value.__kwdefaults__ or {}).items(),
    )
