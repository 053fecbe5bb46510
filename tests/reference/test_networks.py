"""Compares each implementation of each network with PyTorch in float64, from equal weights."""

import numpy as np
import pytest
import torch
from reference_features import assert_close, compute_features, get_named_tensors

from tools.bench.paper_settings import PAPER_SETTINGS
from tools.bench.torch_networks import Network, TorchOptions, make_optimizer

CLASS_COUNT = 4
ODD_SIZES = {
    "window": 300,
    "kernels": [5, 2],
    "filters": [7, 24],
    "first_kernel": 21,
    "first_stride": 5,
}
SETTINGS_BY_CASE = {
    "wpt_cnn": PAPER_SETTINGS["wpt_cnn"],
    "wpt_cnn_plain": PAPER_SETTINGS["wpt_cnn"]
    | {"kernels": [4, 5], "filters": [5, 19], "batch_norm": False, "dense": 0, "fusion": "stack"},
    "wdcnn": PAPER_SETTINGS["wdcnn"],
    "wdcnn_odd": PAPER_SETTINGS["wdcnn"] | ODD_SIZES | {"fusion": "stack", "first_filters": 3},
    "capsule_overlay": PAPER_SETTINGS["capsule"] | {"fusion": "overlay"},
    "capsule_stack": PAPER_SETTINGS["capsule"] | {"fusion": "stack"},
    "capsule_single": PAPER_SETTINGS["capsule"] | {"fusion": "single"},
    "capsule_odd": PAPER_SETTINGS["capsule"]
    | ODD_SIZES
    | {"batch_norm": True, "routing": 5, "capsule_size": 6, "reconstruction": 0},
}
# The GPU kit selects tests by the words "cuda" and "odd" in these parameters' ids.
pytestmark = [
    pytest.mark.parametrize("case", SETTINGS_BY_CASE),
    pytest.mark.parametrize("implementation", ["fused", "aten", "cuda"]),
]


def copy_weights(network):
    return {name: tensor.clone().numpy() for name, tensor in get_named_tensors(network).items()}


def train_in_lehr_and_pytorch(probe, implementation, settings, step_count):
    """Returns the initial weights, lehr's results, and PyTorch's results under the same keys."""
    torch.manual_seed(1)
    windows = torch.randn(6, 2, settings["window"]).numpy()
    inputs, labels = compute_features(windows, settings), torch.arange(6) % CLASS_COUNT
    options = TorchOptions(channels_last=False, fused_optimizer=False)
    network = Network(settings, inputs.float(), CLASS_COUNT, options).double()
    for name, tensor in get_named_tensors(network).items():
        if name.endswith(".gain"):
            tensor.uniform_(-1.5, 1.5)
        if name == "capsules.weight":
            tensor *= 30  # Makes the coupling coefficients of the routing far from uniform.
        tensor.copy_(tensor.float())
    initial_weights = copy_weights(network)
    actual = probe(
        initial_weights | {"windows": windows},
        form=implementation,
        settings=settings,
        classes=CLASS_COUNT,
        labels=labels.tolist(),
        steps=step_count,
    )

    expected = {"before": network.eval().compute_scores(inputs).detach(), "losses": []}
    optimizer = make_optimizer(network, settings, options)
    for _ in range(step_count):
        optimizer.zero_grad()
        loss = network.train()(inputs, labels)
        loss.backward()
        optimizer.step()
        expected["losses"].append(loss.item())
    expected["after"] = network.eval().compute_scores(inputs).detach()
    return initial_weights, actual, expected | copy_weights(network)


def test_outputs_loss_and_gradients_match_pytorch(probe, implementation, case):
    # A plain SGD step is proportional to the gradient. The large learning rate makes the rounding
    # error of the weights negligible.
    solver = {"solver": "sgd", "momentum": 0, "weight_decay": 0, "learning_rate": 2.0**20}
    initial_weights, actual, expected = train_in_lehr_and_pytorch(
        probe, implementation, SETTINGS_BY_CASE[case] | solver, step_count=1
    )
    assert_close(actual["before"], expected["before"], 1e-4)
    assert_close(actual["losses"], expected["losses"], 1e-5)
    for name, weights in initial_weights.items():
        assert_close(actual[name] - weights, expected[name] - weights, 2e-4, name)


@pytest.mark.parametrize(
    "solver",
    [
        {"solver": "adam", "learning_rate": 1e-4, "weight_decay": 1e-2},
        {"solver": "sgd", "learning_rate": 3e-3, "weight_decay": 1e-1, "momentum": 0.8},
    ],
    ids=["adam", "sgd"],
)
def test_optimizer_steps_match_pytorch(probe, implementation, case, solver):
    initial_weights, actual, expected = train_in_lehr_and_pytorch(
        probe, implementation, SETTINGS_BY_CASE[case] | solver, step_count=4
    )
    assert_close(actual["losses"], expected["losses"], 1e-4)
    assert_close(actual["after"], expected["after"], 1e-3)
    for name, weights in initial_weights.items():
        # Compares norms: Adam amplifies a near-zero gradient's rounding error to a full step.
        update_norm = np.linalg.norm(expected[name] - weights)
        assert np.linalg.norm(actual[name] - expected[name]) <= 5e-3 * update_norm, name
