"""Finds the live objects of given types, whichever module or closure refers to them."""

import gc
import io
import itertools
import sys
from collections.abc import Iterator
from typing import Any


def list_imported_types(*qualified_names: str) -> list[type]:
    """Returns the classes, named as in "module.Class", whose modules have been imported."""
    parts = [name.rpartition(".") for name in qualified_names]
    classes = [getattr(sys.modules.get(module), name, None) for module, _, name in parts]
    return [value for value in classes if isinstance(value, type)]


def _iter_subclasses(base: type) -> Iterator[type]:
    yield base
    subclass: type
    for subclass in type.__subclasses__(base):
        yield from _iter_subclasses(subclass)


def find_instances(*bases: type) -> list[Any]:
    """Scans the objects that the garbage collector tracks, except for the frozen ones."""
    type_ids = {id(subclass) for base in bases for subclass in _iter_subclasses(base)}
    objects = gc.get_objects()
    is_instance = map(type_ids.__contains__, map(id, map(type, objects)))
    return list(itertools.compress(objects, is_instance))


def find_buffered_files() -> list[Any]:
    """Like find_instances(), for the file objects that can have a write buffer."""
    bases = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
    if sys.version_info < (3, 12):
        return find_instances(*bases)
    # Since Python 3.12 these are heap types, whose instances refer to them. This scan runs in C.
    file_types = [subclass for base in bases for subclass in _iter_subclasses(base)]
    return [value for value in gc.get_referrers(*file_types) if issubclass(type(value), bases)]


def find_inherited_instances(*bases: type) -> list[Any]:
    """Like find_instances(), for a child process that has frozen the objects of its parent."""
    gc.unfreeze()
    instances = find_instances(*bases)
    gc.freeze()
    return instances
