"""Computes the fingerprint of an objective: a checksum of its code, and of each variable it reads.

The variables are found by following the bytecode of the project's functions. Installed libraries
are identified by name. Stored studies contain the checksums, so the algorithm must remain stable.
"""

import builtins
import collections
import contextlib
import enum
import functools
import importlib.util
import io
import re
import sys
import types
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from lehr._bytecode import CodeSummary, VariableUse, summarize_code
from lehr._choices import annotate_choices, encode_choices, get_choice_spec
from lehr._data_files import DataFileCollector
from lehr._local_modules import get_namespace, is_local_namespace, list_project_roots
from lehr._value_digest import Named, Unordered, ValueHasher
from lehr._variable_access import UNDEFINED, resolve_use

#: The name of the item for the objective itself.
FUNCTION_ITEM = "the objective function"

_CHECKSUM_BYTES = 8


class Fingerprint(NamedTuple):
    #: A checksum for each name that an error message can show.
    items: dict[str, str]
    #: The existing data files that the code names.
    files: list[str]
    #: The modules that the code imports when it runs.
    imported_names: set[str]


def get_module_name(function: object) -> str | None:
    while isinstance(function, functools.partial):
        function = function.func
    return getattr(function, "__module__", None)


def compute_fingerprint(function: object, space: Mapping[str, Any] | None = None) -> Fingerprint:
    """Returns the fingerprint of `function`, and of the objects among the choices in `space`."""
    own_module = get_module_name(function)
    hasher = _CodeHasher(own_module)
    with warnings.catch_warnings(action="ignore"):
        items = hasher.hash_items(function)
        # Each of these has its own item, since it may be absent from another call.
        for name, value in [*_iter_choices(space or {}), *hasher.list_imported_values()]:
            checksums = _CodeHasher(own_module).hash_items(value)
            items[name] = hasher.compute_digest(checksums)[:_CHECKSUM_BYTES].hex()
    return Fingerprint(items, hasher.data_files.list_files(), hasher.imported_names)


def _iter_choices(space: Mapping[str, Any]) -> Iterator[Named]:
    for name, spec in space.items():
        choices = (get_choice_spec(spec) or {}).get("values", [])
        annotation = annotate_choices(choices) or []
        for choice, value, tagged in zip(
            choices, encode_choices(choices), annotation, strict=False
        ):
            if "'object'" in repr(tagged):
                yield Named(f"the choice {value} of {name}", choice)


class _CodeHasher(ValueHasher):
    """Extends ValueHasher to functions, classes and modules."""

    def __init__(self, own_module: str | None) -> None:
        super().__init__(list_project_roots())
        self.data_files = DataFileCollector()
        self.imported_names: set[str] = set()
        self._imported_attributes: set[tuple[str, str]] = set()
        self._own_module = own_module
        self._pending_items: collections.deque[Named] = collections.deque()
        self._visited_uses: set[tuple[int, VariableUse]] = set()

    def hash_items(self, root: object) -> dict[str, str]:
        name_counts: collections.Counter[str] = collections.Counter()

        def add_member(member: Named) -> None:
            name_counts[member.name] += 1
            self._pending_items.append(Named(member.name, (name_counts[member.name], member.value)))

        digests = {FUNCTION_ITEM: {self.compute_digest(root, add_member)}}
        while self._pending_items:
            name, value = self._pending_items.popleft()
            digests.setdefault(name, set()).add(self.compute_digest(value))
        return {
            name: self.compute_digest(digests[name])[:_CHECKSUM_BYTES].hex() for name in digests
        }

    def list_imported_values(self) -> list[Named]:
        """Returns what an import statement in a function finds in a loaded local module."""
        values = []
        for module_name, attribute in sorted(self._imported_attributes):
            namespace = get_namespace(sys.modules.get(module_name))
            is_value = attribute in namespace and not get_namespace(namespace[attribute])
            if is_value and self._is_local(namespace):
                values.append(
                    Named(f"the imported {module_name}.{attribute}", namespace[attribute])
                )
        return values

    def _is_local(self, namespace: Mapping[str, Any]) -> bool:
        return namespace.get("__name__") == self._own_module or is_local_namespace(namespace)

    def describe_value(self, value: Any) -> Iterator[object]:
        kind = type(value)
        if kind is types.FunctionType:
            yield from self._describe_function(value)
        elif issubclass(kind, type):
            yield from self._describe_class(value)
        elif issubclass(kind, types.ModuleType):
            yield from self._describe_module(get_namespace(value))
        elif issubclass(kind, functools.partial):
            yield from (value.func, Named("an argument of the partial function", value.args))
            yield from (Named(name, value.keywords[name]) for name in sorted(value.keywords))
        elif kind is types.MethodType:
            yield from (value.__func__, value.__self__)
        elif kind is types.BuiltinFunctionType:
            yield from (value.__name__, value.__self__)
        elif issubclass(kind, enum.Enum):
            yield from (kind, value.name, value.value)
        elif kind in (staticmethod, classmethod, property, functools.cached_property):
            yield from (getattr(value, name, None) for name in ("__func__", "fget", "fset", "func"))
        elif callable(value) and self._is_library_wrapper(value):
            yield from (kind, value.__wrapped__)
        else:
            if kind in (io.TextIOWrapper, io.BufferedReader) and not value.writable():
                self.data_files.add_value(value.name)
            yield from super().describe_value(value)

    def _is_library_wrapper(self, value: object) -> bool:
        """Whether `value` is a decorator object, such as a cache or a just-in-time compiler."""
        return "__wrapped__" in getattr(value, "__dict__", ()) and not is_local_namespace(
            get_namespace(sys.modules.get(type(value).__module__))
        )

    def _describe_module(self, namespace: dict[str, Any]) -> Iterator[object]:
        """A local module is described completely only if the code does not name an attribute."""
        yield namespace.get("__name__")
        if self._is_local(namespace) and namespace.get("__name__") != "__main__":
            for name, value in list(namespace.items()):
                if not name.startswith("_") and not get_namespace(value):
                    self._add_global(namespace, VariableUse(name, True, ()))

    def _describe_class(self, cls: type) -> Iterator[object]:
        yield cls.__qualname__
        namespace = get_namespace(sys.modules.get(cls.__module__))
        if not self._is_local(namespace):
            yield str(cls.__module__).partition(".")[0]
            return
        yield from cls.__bases__
        # Python and libraries store line numbers, docstrings and caches under reserved names.
        yield Unordered(
            [
                (name, value)
                for name, value in vars(cls).items()
                if not re.fullmatch("_.+_|_abc_impl", name)
                or (isinstance(value, types.FunctionType) and not name.startswith("__annotate"))
            ]
        )
        yield getattr(cls, "_fields", None)

    def _describe_function(self, function: types.FunctionType) -> Iterator[object]:
        code, namespace = function.__code__, function.__globals__
        if not self._is_local(namespace):
            yield str(namespace.get("__name__")).partition(".")[0], code.co_qualname
            # A closure that a library created may wrap a function of the project.
            if "<locals>" in code.co_qualname:
                yield from map(_get_cell_value, function.__closure__ or ())
            return
        summary = summarize_code(code)
        yield summary.instructions
        self._add_references(summary, function)
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        for use in dict.fromkeys(summary.uses):
            if use.is_global:
                self._add_global(namespace, use)
            elif use.name in cells:
                yield Named(
                    use.name, self._resolve_use(_get_cell_value(cells[use.name]), use, code)
                )
        names = code.co_varnames[: code.co_argcount]
        defaults = dict(zip(names[::-1], (function.__defaults__ or ())[::-1], strict=False))
        for name, value in (defaults | (function.__kwdefaults__ or {})).items():
            yield Named(name, value)
        yield {name: value for name, value in vars(function).items() if not name.startswith("__")}

    def _add_references(self, summary: CodeSummary, function: types.FunctionType) -> None:
        namespace = function.__globals__
        for text in summary.input_strings:
            self.data_files.add_value(text)
        for name in summary.imported_names:
            with contextlib.suppress(ImportError):
                module_name = importlib.util.resolve_name(name, namespace.get("__package__"))
                self.imported_names.add(module_name)
                for attribute in function.__code__.co_names:
                    self._imported_attributes.add((module_name, attribute))
        # A string in globals()[...] or eval(...) may be a name, or its prefix.
        if words := tuple(re.findall(r"[^\W\d]\w*", " ".join(summary.evaluated_strings))):
            for name, value in list(namespace.items()):
                if name in words or (name.startswith(words) and callable(value)):
                    self._add_global(namespace, VariableUse(name, True, ()))

    def _add_global(self, namespace: dict[str, Any], use: VariableUse) -> None:
        is_builtin = use.name not in namespace and hasattr(builtins, use.name)
        if is_builtin or use.name.startswith("__") or (id(namespace), use) in self._visited_uses:
            return
        self._visited_uses.add((id(namespace), use))
        module_name = namespace.get("__name__")
        is_own = module_name in ("__main__", self._own_module)
        name = use.name if is_own else f"{module_name}.{use.name}"
        value = self._resolve_use(namespace.get(use.name, UNDEFINED), use, module_name)
        self._pending_items.append(Named(name, value))

    def _resolve_use(self, value: object, use: VariableUse, scope: object) -> object:
        """Returns the part of the variable's `value` that `use` reads."""
        value, path = resolve_use(value, use, scope)
        namespace = get_namespace(value)
        if path and path[0] in namespace and self._is_local(namespace):
            self._add_global(namespace, use._replace(name=str(path[0]), path=path[1:]))
            return namespace["__name__"]
        if not use.may_be_output:
            self.data_files.add_value(value)
        return use.path[: len(use.path) - len(path)], value


def _get_cell_value(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return UNDEFINED
