"""Transfers the process-wide settings of common libraries to a worker that is not forked."""

import contextlib
import importlib
import sys
from collections.abc import Callable
from typing import Any

from lehr._random_state import GLOBAL_MODULES, capture_global_states, restore_global_states

# For each module: the name of a getter function, and that of its setter.
_ACCESSORS = {
    "sys": [("getrecursionlimit", "setrecursionlimit")],
    "decimal": [("getcontext", "setcontext")],
    "numpy": [("geterr", "seterr")],
    "sklearn": [("get_config", "set_config")],
    "torch": [
        ("get_default_dtype", "set_default_dtype"),
        ("get_float32_matmul_precision", "set_float32_matmul_precision"),
        ("is_grad_enabled", "set_grad_enabled"),
    ],
}
_TORCH_FLAGS = ("benchmark", "deterministic", "enabled")
# They are cheap to import, and other libraries use them internally.
_IMPLICIT_PACKAGES = {"sys", "random", "numpy", "warnings", "logging", "multiprocessing"}


def _capture_settings(name: str, module: Any) -> dict[str, Any]:
    settings = {setter: getattr(module, getter)() for getter, setter in _ACCESSORS.get(name, ())}
    if name in GLOBAL_MODULES:
        settings["random_states"] = capture_global_states([name])
    if name == "warnings":
        is_builtin = [entry[2].__module__ == "builtins" for entry in module.filters]
        settings["filters"] = [
            (
                *entry[:2],
                entry[2] if builtin else (entry[2].__module__, entry[2].__name__),
                *entry[3:],
            )
            for entry, builtin in zip(module.filters, is_builtin, strict=True)
        ]
    elif name == "logging":
        loggers = {"": module.root, **module.root.manager.loggerDict}
        settings["levels"] = {key: getattr(logger, "level", 0) for key, logger in loggers.items()}
        settings["has_handlers"] = bool(module.root.handlers)
    elif name == "multiprocessing":
        settings["start_method"] = module.get_start_method(allow_none=True)
    elif name == "torch":
        settings["cudnn"] = {flag: getattr(module.backends.cudnn, flag) for flag in _TORCH_FLAGS}
        settings["device"] = str(module.get_default_device())
        settings["is_deterministic"] = module.are_deterministic_algorithms_enabled()
        settings["warn_only"] = module.is_deterministic_algorithms_warn_only_enabled()
        settings["thread_count"] = module.get_num_threads()
    return settings


def _restore_settings(name: str, module: Any, settings: dict[str, Any]) -> None:
    for _, setter in _ACCESSORS.get(name, ()):
        value = settings[setter]
        set_value = getattr(module, setter)
        set_value(**value) if isinstance(value, dict) else set_value(value)
    restore_global_states(settings.get("random_states", {}))
    if name == "warnings":
        module.resetwarnings()
        for action, message, category, *rest in settings["filters"]:
            if isinstance(category, tuple):
                category = getattr(sys.modules.get(category[0]), category[1], None)
            if category:
                module.filters.append((action, message, category, *rest))
    elif name == "logging":
        if settings["has_handlers"]:
            module.basicConfig()
        for key, level in settings["levels"].items():
            if level:
                module.getLogger(key).setLevel(level)
    elif name == "multiprocessing":
        module.set_start_method(settings["start_method"], force=True)
    elif name == "torch":
        _restore_torch_settings(module, settings)


def _restore_torch_settings(torch: Any, settings: dict[str, Any]) -> None:
    for flag, value in settings["cudnn"].items():
        setattr(torch.backends.cudnn, flag, value)
    if settings["device"] != "cpu":
        torch.set_default_device(settings["device"])
    if settings["is_deterministic"]:
        torch.use_deterministic_algorithms(True, warn_only=settings["warn_only"])
    torch.set_num_threads(min(settings["thread_count"], torch.get_num_threads()))


def capture_library_settings(
    used_packages: set[str], dump_value: Callable[[object], bytes]
) -> dict[str, bytes]:
    """Returns the pickled settings of each imported library that the objective may use."""
    settings = {}
    names = [*_ACCESSORS, *GLOBAL_MODULES, "logging", "multiprocessing", "warnings"]
    for name in dict.fromkeys(names):
        package = name.partition(".")[0]
        if name in sys.modules and (package in used_packages or package in _IMPLICIT_PACKAGES):
            # The accessors differ between the versions of a library.
            with contextlib.suppress(AttributeError):
                settings[name] = dump_value(_capture_settings(name, sys.modules[name]))
    return settings


def restore_library_settings(
    settings: dict[str, bytes], load_value: Callable[[bytes], Any]
) -> None:
    # An import may change the settings of another library.
    modules = {name: importlib.import_module(name) for name in settings}
    for name, module in modules.items():
        _restore_settings(name, module, load_value(settings[name]))
