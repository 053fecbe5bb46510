"""Distinguishes the modules of the user's project from installed libraries."""

import functools
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

_STANDARD_LIBRARY_PREFIX = os.path.dirname(os.__file__) + os.sep


def get_namespace(module: object) -> dict[str, Any]:
    """Unlike vars(), does not trigger the import of a lazy module."""
    is_module = issubclass(type(module), ModuleType)
    return object.__getattribute__(module, "__dict__") if is_module else {}


def list_project_roots() -> list[str]:
    """Returns the directory of the script, if any, and the working directory."""
    script = get_namespace(sys.modules.get("__main__")).get("__file__") or ""
    is_script = script.endswith(".py") and os.path.basename(script) != "__main__.py"
    roots = [os.path.dirname(os.path.abspath(script))] if is_script else []
    return [root for root in (*roots, os.getcwd()) if root != os.sep]


@functools.cache
def _has_installed_packages(directory: str) -> bool:
    try:
        return any(name.endswith(".dist-info") for name in os.listdir(directory))
    except OSError:
        return False


def _is_local_file(path: str, module_name: str) -> bool:
    if "-packages/" in path or path.startswith(_STANDARD_LIBRARY_PREFIX):
        return False
    if module_name.partition(".")[0] == "lehr":
        return False
    # The entry of sys.path, which may be the target directory of an installer.
    depth = module_name.count(".") + 1 + os.path.basename(path).startswith("__init__.")
    import_root = path.rsplit(os.sep, depth)[0]
    return not _has_installed_packages(import_root) or import_root in list_project_roots()


def is_local_namespace(namespace: Mapping[str, Any]) -> bool:
    """Whether the globals belong to the script, the notebook or a module that is not installed."""
    name, path = str(namespace.get("__name__")), namespace.get("__file__")
    if name in ("__main__", "__mp_main__"):
        return True
    if not isinstance(path, str):
        # A namespace package has only a search path, and the globals of exec() have no module.
        path = next((f"{entry}/__init__.py" for entry in namespace.get("__path__", ())), None)
    return _is_local_file(path, name) if path else name not in sys.modules


def _iter_module_files(name: str) -> Iterator[str]:
    """Yields the local files of a module and of its parent packages, without importing them."""
    search_path = [os.path.abspath(entry) for entry in sys.path]
    components = name.split(".")
    if get_namespace(sys.modules.get(components[0])) and name in sys.modules:
        return
    for count, component in enumerate(components, 1):
        spec = PathFinder.find_spec(component, search_path) if component else None
        if spec is None or (
            spec.origin and not _is_local_file(spec.origin, ".".join(components[:count]))
        ):
            return
        if spec.origin:
            yield spec.origin
        search_path = [os.path.join(entry, component) for entry in search_path]


def list_local_files(own_module: str | None, imported_names: Iterable[str]) -> list[str]:
    """Returns the relative paths of the source files that the objective can use.

    Those are the imported modules below a project root, and `imported_names`, which the objective
    imports when it runs. The fingerprint covers `own_module` and the script.
    """
    prefixes = tuple(root + os.sep for root in list_project_roots())
    own_files = {
        get_namespace(sys.modules.get(name or "")).get("__file__")
        for name in ("__main__", own_module)
    }
    files = set()
    for name, module in list(sys.modules.items()):
        path = get_namespace(module).get("__file__")
        is_candidate = isinstance(path, str) and (
            path.startswith(prefixes) or name in imported_names
        )
        if is_candidate and _is_local_file(str(path), name):
            files.add(str(path))
    for name in imported_names:
        files.update(_iter_module_files(name))
    return sorted(
        os.path.relpath(path)
        for path in files - own_files
        if path.endswith(".py") and os.path.isfile(path)
    )
