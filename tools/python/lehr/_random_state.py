"""Carries the caller's random number generators into the workers, and back."""

import contextlib
import functools
import pickle
import sys
from collections.abc import Callable, Iterable
from typing import Any, BinaryIO, NamedTuple

from lehr._instances import find_inherited_instances, list_imported_types

#: The modules that have a global generator.
GLOBAL_MODULES = ("random", "numpy.random", "torch")

_SEED_BITS = 62


class _Generator(NamedTuple):
    draw_seed: Callable[[], Any]
    set_seed: Callable[[int], object]


def _wrap_generator(value: Any) -> _Generator | None:
    if hasattr(value, "getrandbits"):
        return _Generator(lambda: value.getrandbits(_SEED_BITS), value.seed)
    if hasattr(value, "random_sample"):
        if value.get_state(legacy=False)["bit_generator"] != "MT19937":
            return None
        draw_seed = functools.partial(value.randint, 1 << _SEED_BITS)
        return _Generator(draw_seed, lambda seed: value.seed(divmod(seed, 1 << 32)))
    if bits := getattr(value, "bit_generator", None):
        return _Generator(
            bits.random_raw, lambda seed: setattr(bits, "state", type(bits)(seed).state)
        )
    torch = sys.modules["torch"]
    # torch.manual_seed() also seeds the GPUs, but is far slower.
    seeds_gpus = value is torch.default_generator and (torch.version.cuda or torch.version.hip)
    return _Generator(
        lambda: torch.randint(1 << _SEED_BITS, (), generator=value, device=value.device),
        torch.manual_seed if seeds_gpus else value.manual_seed,
    )


def _get_global_generator(module_name: str) -> Any:
    """Returns None if the module has not been imported."""
    module = sys.modules.get(module_name)
    if module_name == "torch":
        return getattr(module, "default_generator", None)
    return module and module.random.__self__


@functools.cache
def list_generators() -> dict[int, tuple[int, _Generator]]:
    """Returns each seedable generator of the process by its ID, with a seed for its trials.

    Scans the heap and consumes one number of each generator, so it is for worker processes only.
    """
    types = list_imported_types(
        "random.Random", "numpy.random.RandomState", "numpy.random.Generator"
    )
    values = find_inherited_instances(*types)
    # The garbage collector does not track the generators of PyTorch.
    for torch_type in list_imported_types("torch.Generator"):
        candidates = [_get_global_generator("torch"), *vars(sys.modules["__main__"]).values()]
        values += [value for value in candidates if type(value) is torch_type]
    generators = {}
    for value in values:
        with contextlib.suppress(Exception):
            if id(value) not in generators and (generator := _wrap_generator(value)):
                generators[id(value)] = int(generator.draw_seed()), generator
    return generators


def capture_global_states(module_names: Iterable[str] = GLOBAL_MODULES) -> dict[str, bytes]:
    """Returns the pickled state of the global generator of each imported module."""
    states = {}
    for name in module_names:
        if (value := _get_global_generator(name)) is None:
            continue
        if name == "torch":
            states[name] = pickle.dumps((value.initial_seed(), bytes(value.get_state().tolist())))
        else:
            state = value.getstate() if name == "random" else value.get_state(legacy=False)
            states[name] = pickle.dumps(state)
    return states


def restore_global_states(states: dict[str, bytes]) -> None:
    """Ignores the modules that have not been imported."""
    for name, data in states.items():
        if (value := _get_global_generator(name)) is None:
            continue
        state = pickle.loads(data)
        if name == "torch":
            torch = sys.modules[name]
            if state[0] != value.initial_seed():
                torch.manual_seed(state[0])
            value.set_state(torch.frombuffer(bytearray(state[1]), dtype=torch.uint8))
        else:
            (value.setstate if name == "random" else value.set_state)(state)


def load_final_states(file: BinaryIO) -> None:
    """Advances the caller's global generators to the states from save_final_states()."""
    file.seek(0)
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            restore_global_states(pickle.load(file))


class TrialSeeder:
    """Keeps trials from repeating each other's random numbers.

    A single worker that starts at trial 0 continues the caller's sequences, as direct calls would.
    Any other worker reseeds each generator for each trial, from its state and the trial number.
    """

    def __init__(self, is_parallel: bool) -> None:
        self._is_sequential: bool | None = False if is_parallel else None
        self._initial_states = capture_global_states()
        self._last_run: tuple[int, int] | None = None

    def seed_trial(self, number: int, repeat: int) -> None:
        if self._is_sequential is None:
            self._is_sequential = (number, repeat) == (0, 0)
        if not self._is_sequential:
            self._last_run = number, repeat
            for base_seed, generator in list_generators().values():
                generator.set_seed(hash((base_seed, number, repeat)) % (1 << _SEED_BITS))

    def save_final_states(self, path: str) -> None:
        """Appends a new state for each global generator that the trials have used to `path`.

        The caller's next study then draws other numbers, as it would after direct calls.
        """
        final_states = last_states = capture_global_states()
        if self._last_run:
            self.seed_trial(*self._last_run)
            self._initial_states = capture_global_states()
            self.seed_trial(-1, 0)
            final_states = capture_global_states()
        used_states = {
            name: final_states[name]
            for name, state in self._initial_states.items()
            if last_states[name] != state
        }
        with contextlib.suppress(OSError), open(path, "ab", buffering=0) as file:
            file.write(pickle.dumps(used_states))
