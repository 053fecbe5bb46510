"""Computes a digest of any Python value that is equal in all processes and for all hash seeds."""

import contextlib
import copyreg
import functools
import hashlib
import itertools
import marshal
import mmap
import os
import pickle
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePath
from types import MappingProxyType
from typing import Any, NamedTuple

from lehr._array_digest import find_array_describer, hash_buffer
from lehr._random_seeds import GENERATOR_CLASSES, identify_generator

_SCALAR_TYPES = frozenset({type(None), type(...), bool, int, float, complex, str, bytes})
_BUFFER_TYPES = (bytearray, memoryview, mmap.mmap, pickle.PickleBuffer)
#: Later versions encode reference counts and the interning of strings.
_MARSHAL_VERSION = 2
#: From this length, a container of plain data is serialized in one call.
_BULK_LENGTH = 256
_MAX_BULK_DEPTH = 6
#: The instances of these packages are handles, logs and caches. Only their type is hashed.
_RESOURCE_PACKAGES = frozenset(
    """
    IPython _io _thread aim asyncio cachetools clearml comet_ml concurrent diskcache distributed
    ipykernel ipywidgets itertools logging loguru matplotlib mlflow multiprocessing neptune os queue
    rich socket sqlalchemy sqlite3 structlog subprocess tempfile tensorboardX threading tqdm wandb
    weakref
    """.split()  # noqa: SIM905
)
_RESOURCE_CLASSES = {
    ("joblib", "Memory"),
    ("joblib", "Parallel"),
    ("lightning", "Logger"),
    ("lightning_fabric", "Logger"),
    ("torch", "SummaryWriter"),
}


class Unordered(NamedTuple):
    """Values whose order does not affect the digest."""

    values: Iterable[object]


class Named(NamedTuple):
    """A value with the name under which an error message can refer to it."""

    name: str
    value: object


class _Frame(NamedTuple):
    value: object
    children: Iterator[object]
    digests: list[bytes]
    is_in_unordered: bool


class ValueHasher:
    """Hashes the graph of objects as a Merkle tree, without recursion."""

    def __init__(self, project_roots: list[str]) -> None:
        self._project_roots = project_roots
        # By id(). An entry holds its object, so that the id is not reused.
        self._digests: dict[int, tuple[object, bytes]] = {}

    def compute_digest(
        self, root: object, on_named: Callable[[Named], None] | None = None
    ) -> bytes:
        """`on_named` receives the outermost Named values, of which only the name is then hashed."""
        stack = [_Frame(None, iter([root]), [], False)]
        while True:
            frame = stack[-1]
            for child in frame.children:
                if type(child) is Named and on_named and not frame.is_in_unordered:
                    on_named(child)
                    frame.digests.append(self._serialize_scalar(child.name))
                elif type(child) in _SCALAR_TYPES:
                    frame.digests.append(self._serialize_scalar(child))
                elif id(child) in self._digests:
                    frame.digests.append(self._digests[id(child)][1])
                else:
                    self._digests[id(child)] = child, b"cycle"
                    is_in_unordered = frame.is_in_unordered or type(child) is Unordered
                    stack.append(_Frame(child, self._iter_children(child), [], is_in_unordered))
                    break
            else:
                stack.pop()
                if type(frame.value) is Unordered:
                    frame.digests.sort()
                digest = hashlib.sha256(marshal.dumps(frame.digests, _MARSHAL_VERSION)).digest()
                if not stack:
                    return digest
                self._digests[id(frame.value)] = frame.value, digest
                stack[-1].digests.append(digest)

    def _serialize_scalar(self, value: Any) -> bytes:
        if type(value) is bytes and len(value) > _BULK_LENGTH:
            return hash_buffer(value)
        if type(value) is str:
            # The absolute paths within a project may change when it is moved.
            for root in self._project_roots:
                if value.startswith(root) and value[len(root) :][:1] in ("", "/"):
                    return marshal.dumps(("project", value[len(root) :]), _MARSHAL_VERSION)
        return marshal.dumps(value, _MARSHAL_VERSION)

    def _iter_children(self, value: object) -> Iterator[object]:
        # A description can fail, as for an object that wraps a native handle.
        for describe in (self.describe_value, _describe_reduction, _describe_attributes):
            with contextlib.suppress(Exception):
                yield from describe(value)
                return

    def describe_value(self, value: Any) -> Iterator[object]:
        """Yields the values that identify `value`."""
        kind = type(value)
        if kind is Unordered:
            yield from value.values
        elif kind is Named:
            yield from value
        elif kind in (list, tuple, set, frozenset, dict):
            yield kind.__name__
            yield from self._describe_container(value)
        else:
            yield kind
            yield from _describe_instance(value)

    def _describe_container(self, container: Any) -> Iterable[object]:
        is_ordered = type(container) in (list, tuple)
        items = container.items() if type(container) is dict else container
        if len(container) >= _BULK_LENGTH and (
            is_ordered or set(map(type, container)) in ({str}, {int})
        ):
            sequence = container if is_ordered else sorted(items)
            if _is_plain_data(sequence):
                data = marshal.dumps(sequence, _MARSHAL_VERSION)
                if not any(os.fsencode(root) in data for root in self._project_roots):
                    return [hash_buffer(data)]
        # The order of a set, and of a dictionary that is built from one, depends on the hash seed.
        if is_ordered:
            return list(items)
        keys = sorted(container, key=_format_sort_key)
        return [
            Unordered([(key, container[key]) for key in keys] if type(container) is dict else keys)
        ]


def _format_sort_key(value: object) -> str:
    """Orders a traversal, because the digests within a reference cycle depend on its start."""
    if type(value) in _SCALAR_TYPES:
        return ascii(value)
    if type(value) is tuple:
        return ascii(list(map(_format_sort_key, value)))
    try:
        attributes = object.__getattribute__(value, "__dict__").values()
    except AttributeError:
        attributes = ()
    return ascii(
        [type(value).__name__, *(item for item in attributes if type(item) in _SCALAR_TYPES)]
    )


def _is_plain_data(values: Any) -> bool:
    """Whether the sequence has only scalars, and lists, tuples and dictionaries of plain data."""
    for _ in range(_MAX_BULK_DEPTH):
        kinds = set(map(type, values)) - _SCALAR_TYPES
        if not kinds or not kinds <= {list, tuple, dict}:
            return not kinds
        containers = [value for value in values if type(value) in kinds]
        dictionaries = [value.values() for value in containers if type(value) is dict]
        values = list(itertools.chain.from_iterable(containers + dictionaries))
    return False


@functools.lru_cache(maxsize=1024)
def _select_describer(kind: type) -> Callable[[Any], Iterable[object]]:
    bases = [(str(base.__module__).partition(".")[0], base.__name__) for base in kind.__mro__]
    if issubclass(kind, _BUFFER_TYPES):
        return lambda buffer: [hash_buffer(buffer)]
    if issubclass(kind, PurePath):
        return lambda path: [str(path)]
    if issubclass(kind, set | frozenset):
        return lambda items: [set(items)]
    if kind in (MappingProxyType, type({}.keys()), type({}.values()), type({}.items())):
        return lambda view: [dict(view) if kind is MappingProxyType else list(view)]
    if ("_io", "BytesIO") in bases or ("_io", "StringIO") in bases:
        return lambda stream: [stream.getvalue()]
    if ("lehr", "Study") in bases or ("optuna", "Study") in bases:
        return lambda study: [trial.params for trial in study.best_trials]
    if GENERATOR_CLASSES.intersection(bases):
        return lambda generator: [identify_generator(generator)]
    if bases[0][0] in _RESOURCE_PACKAGES or _RESOURCE_CLASSES.intersection(bases):
        return lambda resource: []
    return find_array_describer(bases) or _describe_reduction


def _describe_instance(value: object) -> Iterable[object]:
    return _select_describer(type(value))(value)  # type: ignore[arg-type]


def _describe_reduction(value: object) -> Iterator[object]:
    """Yields the values that a pickle of `value` would contain."""
    reducer = copyreg.dispatch_table.get(type(value))
    reduction = reducer(value) if reducer else value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    if isinstance(reduction, str):
        yield reduction
        return
    _, arguments, state, list_items, dict_items, *_ = *reduction, None, None, None
    yield arguments
    yield from _describe_state(value, state)
    if list_items is not None:
        yield list(list_items)
    if dict_items is not None:
        yield list(dict_items) if isinstance(value, OrderedDict) else dict(dict_items)


def _describe_attributes(value: object) -> Iterator[object]:
    return _describe_state(value, vars(value))


def _describe_state(value: object, state: object) -> Iterator[object]:
    if type(state) is not dict or set(map(type, state)) != {str}:
        if state is not None and (type(state) is not dict or state):
            yield state
        return
    for name in sorted(state):
        if not isinstance(getattr(type(value), name, None), functools.cached_property):
            yield Named(f"self.{name}", state[name])
