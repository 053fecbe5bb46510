"""Transfers the global variables of the project's modules, which a script may have configured.

A worker imports such a module again, and then applies the caller's values. Containers and plain
instances are updated in place, so that all references to them stay valid.
"""

import contextlib
import importlib
import sys
from collections.abc import Callable, Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from lehr._local_modules import get_namespace, is_local_namespace

# Their identity does not matter, so they are pickled by value.
_IMMUTABLE_TYPES = (type(None), int, float, complex, str, bytes, tuple, frozenset)
_CONTAINER_TYPES = (dict, list, set)

#: Maps an object's ID and its local variable to the variable that defines it, so that a repeated
#: call does not scan the variables of all libraries again.
_reference_cache: dict[tuple[int, tuple[str, str]], tuple[str, str]] = {}


class ModuleState(NamedTuple):
    path: str
    source: bytes
    #: Whether the module may compute other values in a worker, because it reads the study's `env`.
    reads_environment: bool
    #: By name, or by "Class.name": the pickled type for an update in place, and the pickled value.
    variables: dict[str, tuple[bytes | None, bytes]]


def _is_definition(value: object) -> bool:
    return issubclass(type(value), FunctionType | ModuleType | type)


def _has_identity(value: object) -> bool:
    return not issubclass(type(value), _IMMUTABLE_TYPES) and not _is_definition(value)


def _copy_contents(value: Any) -> Any:
    """Returns None unless the value can be updated in place."""
    value_type: Any = type(value)
    if any(value_type is container_type for container_type in _CONTAINER_TYPES):
        return value.copy()
    methods = ("__new__", "__reduce__", "__reduce_ex__", "__getstate__")
    is_plain = all(getattr(value_type, name) is getattr(object, name) for name in methods)
    if not is_plain or hasattr(value_type, "__slots__"):
        return None
    if value_type is object:
        return {}
    return dict(vars(value)) if hasattr(value, "__dict__") else None


def _is_importable_local_module(name: str, namespace: dict[str, Any]) -> bool:
    spec = namespace.get("__spec__")
    return (
        namespace.get("__name__") == name != "__main__"
        and str(namespace.get("__file__")).endswith(".py")
        and not getattr(spec, "_initializing", False)
        and is_local_namespace(namespace)
        and PathFinder.find_spec(name.partition(".")[0]) is not None
    )


class LocalModules:
    """Collects the project's modules on which the pickled values depend."""

    def __init__(self) -> None:
        namespaces = {name: get_namespace(module) for name, module in list(sys.modules.items())}
        self._namespaces = {
            name: namespace
            for name, namespace in namespaces.items()
            if _is_importable_local_module(name, namespace)
        }
        self._used_names: set[str] = set()
        #: The module and the name of each variable to which a pickle refers.
        self._used_variables: set[tuple[str, str]] = set()
        # sys.modules is ordered by the end of each import, so the module that defines an object
        # precedes the modules that import it.
        self._references: dict[int, tuple[str, str]] = {}
        for module_name, namespace in self._namespaces.items():
            for name, value in namespace.items():
                if _has_identity(value) and not name.startswith("__"):
                    self._references.setdefault(id(value), (module_name, name))
        self._resolve_library_references(namespaces)

    def _resolve_library_references(self, namespaces: dict[str, dict[str, Any]]) -> None:
        """A library's object, as in `from os import environ`, is that of the worker's library."""
        local_references = dict(self._references)
        unresolved_ids = set()
        for object_id, local_reference in local_references.items():
            cached = _reference_cache.get((object_id, local_reference))
            if cached and id(namespaces.get(cached[0], {}).get(cached[1])) == object_id:
                self._references[object_id] = cached
            else:
                unresolved_ids.add(object_id)
        for module_name, namespace in namespaces.items():
            if not unresolved_ids:
                break
            is_library = module_name not in self._namespaces and not module_name.endswith("_main__")
            if is_library and not unresolved_ids.isdisjoint(map(id, list(namespace.values()))):
                for name, value in list(namespace.items()):
                    if id(value) in unresolved_ids and not name.startswith("_"):
                        unresolved_ids.remove(id(value))
                        self._references[id(value)] = module_name, name
        _reference_cache.clear()
        _reference_cache.update({key: self._references[key[0]] for key in local_references.items()})

    def get_reference(self, value: object) -> tuple[str, str] | None:
        """Returns the module and the name of a global variable that holds `value`.

        Unless `value` is callable, it does not depend on the other variables of that module.
        """
        reference = self._references.get(id(value))
        if reference and reference[0] in self._namespaces and not callable(value):
            self._used_variables.add(reference)
            self.add_dependencies(type(value))
        elif reference:
            self._used_names.add(reference[0])
        return reference

    def add_dependencies(self, value: Any) -> None:
        """Records the modules that a module, a class, a function or its code may use."""
        if isinstance(value, CodeType):
            self._used_names.update(value.co_names)
            for constant in value.co_consts:
                if isinstance(constant, CodeType):
                    self.add_dependencies(constant)
        elif issubclass(type(value), ModuleType):
            self._used_names.add(str(get_namespace(value).get("__name__")))
        else:
            self._used_names.add(str(getattr(value, "__module__", None)))
            if isinstance(value, FunctionType) and value.__module__ in self._namespaces:
                self.add_dependencies(value.__code__)

    def get_used_packages(self) -> set[str]:
        return {name.partition(".")[0] for name in self._used_names}

    def capture_states(
        self, dump_value: Callable[[object], bytes], variable_names: Iterable[str]
    ) -> dict[str, ModuleState]:
        """Omits the variables that cannot be pickled, which the import then initializes."""
        states: dict[str, ModuleState] = {}
        captured_modules: set[str] = set()
        captured_variables: set[tuple[str, str]] = set()

        def capture_variable(module_name: str, name: str, value: object) -> None:
            if (module_name, name) in captured_variables:
                return
            captured_variables.add((module_name, name))
            try:
                pickles = self._dump_variable((module_name, name), value, dump_value)
                get_state(module_name).variables[name] = pickles
            except Exception:
                # Its dependencies are unknown, so they may include any variable of the module.
                self._used_names.add(module_name)

        def get_state(module_name: str) -> ModuleState:
            if module_name not in states:
                path = self._namespaces[module_name]["__file__"]
                source = _read_source(path)
                reads_environment = any(str(name).encode() in source for name in variable_names)
                states[module_name] = ModuleState(path, source, reads_environment, {})
            return states[module_name]

        while True:
            if module_names := self._list_used_modules() - captured_modules:
                captured_modules |= module_names
                for module_name in sorted(module_names):
                    get_state(module_name)
                    for name, value in self._iter_variables(module_name):
                        capture_variable(module_name, name, value)
            elif references := self._used_variables - captured_variables:
                for module_name, name in sorted(references):
                    capture_variable(module_name, name, self._namespaces[module_name].get(name))
            else:
                return states

    def _list_used_modules(self) -> set[str]:
        """Includes the submodules that code reaches as attributes of a used package."""
        used_packages = self.get_used_packages()
        return {
            name
            for name in self._namespaces
            if name in self._used_names
            or (
                name.rpartition(".")[2] in self._used_names
                and name.partition(".")[0] in used_packages
            )
        }

    def _iter_variables(self, module_name: str) -> Iterator[tuple[str, Any]]:
        for name, value in list(self._namespaces[module_name].items()):
            if name.startswith("__"):
                continue
            if _is_definition(value):
                self.add_dependencies(value)
            attributes = {}
            with contextlib.suppress(Exception):
                attributes = {key: getattr(value, key) for key in ("__module__", "__name__")}
            if tuple(attributes.values()) != (module_name, name):
                yield name, value
            elif isinstance(value, type) and not hasattr(value, "__members__"):
                for key, member in list(vars(value).items()):
                    if not key.startswith("_") and not hasattr(type(member), "__get__"):
                        yield f"{name}.{key}", member

    def _dump_variable(
        self, reference: tuple[str, str], value: object, dump_value: Callable[[object], bytes]
    ) -> tuple[bytes | None, bytes]:
        if self._references.get(id(value)) != reference:
            return None, dump_value(value)
        if (contents := _copy_contents(value)) is not None:
            return dump_value(type(value)), dump_value(contents)
        del self._references[id(value)]
        try:
            return None, dump_value(value)
        finally:
            self._references[id(value)] = reference


def _read_source(path: str | None) -> bytes:
    try:
        return Path(path or "").read_bytes()
    except OSError:
        return b""


def _read_literals(source: bytes) -> dict[str, Any]:
    """Returns the global variables that `source` initializes with a literal."""
    import ast

    literals = {}
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            with contextlib.suppress(ValueError, TypeError):
                value = ast.literal_eval(statement.value)
                literals.update({ast.unparse(target): value for target in targets})
    return literals


class ModuleRestorer:
    def __init__(self, states: dict[str, ModuleState], load_value: Callable[[bytes], Any]) -> None:
        self._states = states
        self._load_value = load_value
        self._literals: dict[str, dict[str, Any] | None] = {}

    def restore_states(self) -> None:
        for module_name, state in self._states.items():
            for name in list(state.variables):
                try:
                    self._restore_variable(module_name, name)
                except Exception as error:
                    print(f"cannot restore {module_name}.{name}: {error!r}", file=sys.stderr)

    def get_global(self, module_name: str, name: str) -> Any:
        if module_name in self._states:
            self._restore_variable(module_name, name)
        return getattr(importlib.import_module(module_name), name)

    def _get_old_literals(self, module: ModuleType, state: ModuleState) -> dict[str, Any] | None:
        """Returns None unless the import may have computed other values than in the caller."""
        if state.path not in self._literals:
            is_same = (module.__file__, _read_source(module.__file__)) == (state.path, state.source)
            is_same = is_same and not state.reads_environment
            self._literals[state.path] = None if is_same else _read_literals(state.source)
        return self._literals[state.path]

    def _restore_variable(self, module_name: str, name: str) -> None:
        state = self._states[module_name]
        if name not in state.variables:
            return
        pickled_type, pickled_value = state.variables.pop(name)
        owner = module = importlib.import_module(module_name)
        # In an edited or moved module, only a changed literal is known to be the script's doing.
        literals = self._get_old_literals(module, state)
        class_name, _, key = name.rpartition(".")
        if literals is not None and name not in literals and (class_name or hasattr(module, key)):
            return
        if class_name:
            owner = getattr(module, class_name)
        value_type = pickled_type and self._load_value(pickled_type)
        if value_type and type(getattr(owner, key, None)) is not value_type:
            setattr(owner, key, value_type.__new__(value_type))
            literals = None
        value = self._load_value(pickled_value)
        if literals and name in literals and repr(literals[name]) == repr(value):
            return
        if value_type:
            _replace_contents(getattr(owner, key), value)
        else:
            setattr(owner, key, value)


def _replace_contents(target: Any, contents: Any) -> None:
    if type(target) is not type(contents):
        getattr(target, "__dict__", {}).update(contents)
        return
    target.clear()
    (target.extend if isinstance(target, list) else target.update)(contents)
