"""The settings of the three networks, with the layer sizes from their papers."""

from typing import Any

Settings = dict[str, Any]

SOLVER_SETTINGS: Settings = {"solver": "adam", "learning_rate": 1e-3, "weight_decay": 0}
WIDE_KERNEL_SETTINGS: Settings = {
    "window": 2048,
    "first_kernel": 64,
    "first_filters": 16,
    "batch_size": 24,
}

PAPER_SETTINGS: dict[str, Settings] = {
    "wpt_cnn": SOLVER_SETTINGS
    | {"model": "wpt_cnn", "window": 400, "level": 3, "batch_size": 32, "batch_norm": True}
    | {"kernels": [3, 3, 3], "filters": [16, 32, 64], "dense": 64},
    "wdcnn": SOLVER_SETTINGS
    | WIDE_KERNEL_SETTINGS
    | {"model": "wdcnn", "first_stride": 16, "batch_norm": True, "dense": 100}
    | {"kernels": [3, 3, 3, 3], "filters": [32, 64, 64, 64]},
    "capsule": SOLVER_SETTINGS
    | WIDE_KERNEL_SETTINGS
    | {"model": "capsule", "first_stride": 8, "batch_norm": False, "weight_decay": 1e-5}
    | {"kernels": [3, 3, 3], "filters": [32, 64, 64], "capsule_size": 16, "routing": 3}
    | {"decoder": [512, 1024], "reconstruction": 0.5},
}
