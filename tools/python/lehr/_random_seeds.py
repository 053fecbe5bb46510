"""Identifies a random number generator by its seed.

Its state is unsuitable: it changes with every draw and, without a seed, in every process.
"""

import functools
import sys
from typing import Any

#: A larger seed comes from the operating system.
_MAX_USER_SEED = 2**48
#: random.Random does not store its seed, so it is recognized by its initial state.
_SEARCHED_SEED_COUNT = 1024
_MERSENNE_STATE_SIZE = 624
_MERSENNE_MULTIPLIER = 1812433253

GENERATOR_CLASSES = {
    ("random", "Random"),
    ("numpy", "RandomState"),
    ("numpy", "Generator"),
    ("torch", "Generator"),
}

#: By id(). An entry holds its generator, so that the id is not reused.
_known_seeds: dict[int, tuple[object, object]] = {}


def identify_generator(generator: Any) -> object:
    """Returns a value that depends on the seed, or None if the seed is unknown or arbitrary."""
    import random

    numpy_random = sys.modules.get("numpy.random")
    if generator is vars(random)["_inst"] or (
        numpy_random and generator is numpy_random.mtrand._rand
    ):
        return None
    if (seed := _find_seed(generator)) is not None:
        _known_seeds[id(generator)] = generator, seed
    elif id(generator) not in _known_seeds and _is_seeded_random_state(generator):
        _known_seeds[id(generator)] = generator, generator.get_state()[1].tobytes()
    return _known_seeds.get(id(generator), (None, None))[1]


def _is_seeded_random_state(generator: Any) -> bool:
    return hasattr(generator, "_bit_generator") and generator._bit_generator._seed_seq is None


@functools.cache
def _index_initial_states() -> dict[int, int]:
    import random

    return {hash(random.Random(seed).getstate()[1]): seed for seed in range(_SEARCHED_SEED_COUNT)}


def _find_seed(generator: Any) -> object:
    import random

    if isinstance(generator, random.SystemRandom):
        return None
    if isinstance(generator, random.Random):
        state = generator.getstate()[1]
        is_initial = state[-1] == _MERSENNE_STATE_SIZE
        return _index_initial_states().get(hash(state)) if is_initial else None
    if hasattr(generator, "initial_seed"):
        return generator.initial_seed() if generator.initial_seed() < _MAX_USER_SEED else None
    if _is_seeded_random_state(generator):
        seed, second_word = generator._bit_generator.state["state"]["key"][:2].tolist()
        is_initial = second_word == (_MERSENNE_MULTIPLIER * (seed ^ (seed >> 30)) + 1) % 2**32
        return seed if is_initial else None
    sequence = generator._bit_generator._seed_seq
    is_arbitrary = isinstance(sequence.entropy, int) and sequence.entropy >= _MAX_USER_SEED
    return None if is_arbitrary else (sequence.entropy, sequence.spawn_key)
