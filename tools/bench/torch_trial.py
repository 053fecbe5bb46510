"""The PyTorch baseline for a whole trial, from reading MAT files to the test accuracy.

usage: python -m tools.bench.torch_trial RECORDINGS.csv SETTINGS_JSON

Prints the test accuracy and the elapsed seconds, excluding the module-level imports.
"""

import csv
import json
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pywt
import torch
from torch import Tensor

from tools.bench.paper_settings import Settings
from tools.bench.torch_networks import Network, TorchOptions, make_optimizer

#: Inputs and their class indices.
Dataset = tuple[Tensor, Tensor]
#: Signals and their class indices.
Recordings = list[tuple[Tensor, int]]


def read_recordings(table: Path) -> Recordings:
    from scipy.io import loadmat  # The GPU kit imports this module without SciPy.

    with table.open() as file:
        rows = list(csv.DictReader(file))
    labels = sorted({row["label"] for row in rows})
    signals = (loadmat(table.parent / row["file"])["simulated"].ravel() for row in rows)
    return [
        (torch.from_numpy(signal).float(), labels.index(row["label"]))
        for signal, row in zip(signals, rows, strict=True)
    ]


def compute_wavelet_packets(windows: np.ndarray, wavelet: str, level: int) -> np.ndarray:
    """Maps [window, sample] to [window, band, coefficient], with one batched DWT per level."""
    bands = windows[:, None]
    for _ in range(level):
        subbands = np.stack(pywt.dwt(bands, wavelet, "periodization"), axis=2)
        bands = subbands.reshape(len(windows), -1, subbands.shape[-1])
    indices = np.arange(2**level)
    return bands[:, indices ^ (indices >> 1)]  # The Gray code sorts the bands by frequency.


def augment_windows(windows: Tensor, dilution: float, colouring: float, noise: float) -> Tensor:
    """Applies the frequency-domain augmentation that docs/features.md specifies."""
    if not dilution + colouring + noise:
        return windows
    count, length = windows.shape
    bins: Tensor = torch.fft.rfft(torch.nn.functional.layer_norm(windows, [length], eps=0))
    if dilution:
        bins += (
            dilution
            * torch.rand(count, 1, device=bins.device)
            * bins.abs()
            * torch.randn_like(bins)
        )
    if colouring:
        knots = 10 ** (colouring * (2 * torch.rand(count, 1, 9, device=bins.device) - 1) / 20)
        bins *= torch.nn.functional.interpolate(
            knots, bins.shape[1], mode="linear", align_corners=True
        )[:, 0]
    if noise:
        bins += (
            noise * length**0.5 * torch.rand(count, 1, device=bins.device) * torch.randn_like(bins)
        )
    return torch.as_tensor(torch.fft.irfft(bins, length))


def compute_inputs(windows: Tensor, settings: Settings) -> Tensor:
    """Standardizes each window and converts it to the input of settings["model"]."""
    inputs = torch.nn.functional.layer_norm(windows, [windows.shape[1]], eps=0)
    if settings["model"] == "wpt_cnn":
        samples = inputs.cpu().numpy()
        packets = compute_wavelet_packets(samples, settings["wavelet"], settings["level"])
        inputs = torch.from_numpy(packets).to(inputs.device)
    return inputs.reshape(len(inputs), 1, -1, inputs.shape[-1])


def make_datasets(recordings: Recordings, settings: Settings, device: str) -> list[Dataset]:
    """Returns the training, validation and test sets, split 60/20/20 by time."""
    window, datasets = settings["window"], []
    for start, end, hop in (0, 0.6, window // 16), (0.6, 0.8, window), (0.8, 1, window):
        windows_by_recording = [
            signal[round(start * len(signal)) : round(end * len(signal))].unfold(0, window, hop)
            for signal, _ in recordings
        ]
        labels = [
            torch.full((len(windows),), label)
            for windows, (_, label) in zip(windows_by_recording, recordings, strict=True)
        ]
        inputs = compute_inputs(torch.cat(windows_by_recording), settings)
        datasets.append((inputs.to(device), torch.cat(labels).to(device)))
    return datasets


@torch.no_grad()
def compute_accuracy(network: Network, dataset: Dataset) -> float:
    inputs, labels = dataset
    scores = torch.cat([network.eval().compute_scores(batch) for batch in inputs.split(128)])
    return (scores.argmax(1) == labels).float().mean().item()


def compute_learning_rate_factor(schedule: str, progress: float) -> float:
    """`progress` is the fraction of the training steps that are complete."""
    if schedule == "cosine":
        return (1 + math.cos(math.pi * progress)) / 2
    return 0.1 ** ((progress >= 0.5) + (progress >= 0.75))


def train_network(
    settings: Settings,
    training: Dataset,
    validation: Dataset,
    on_epoch: Callable[[int, float], None] = lambda epoch, accuracy: None,
    on_step: Callable[[], None] = lambda: None,
) -> tuple[Network, float]:
    """Returns the trained network and its validation accuracy after the last epoch."""
    inputs, labels = training
    options = TorchOptions()
    network = Network(settings, inputs[:1].cpu(), int(labels.max()) + 1, options).to(inputs.device)
    optimizer = make_optimizer(network, settings, options)
    step_count = settings["epochs"] * math.ceil(len(inputs) / settings["batch_size"])
    scheduler = torch.optim.lr_scheduler.LambdaLR(
        optimizer,
        lambda step: compute_learning_rate_factor(settings["schedule"], step / step_count),
    )
    for epoch in range(1, settings["epochs"] + 1):
        network.train()
        for batch in torch.randperm(len(inputs), device=inputs.device).split(
            settings["batch_size"]
        ):
            optimizer.zero_grad()
            network(inputs.index_select(0, batch), labels[batch]).backward()
            optimizer.step()
            scheduler.step()
            on_step()
        accuracy = compute_accuracy(network, validation)
        on_epoch(epoch, accuracy)
    return network, accuracy


def main() -> None:
    start = time.perf_counter()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    settings = json.loads(sys.argv[2])
    training, validation, test = make_datasets(read_recordings(Path(sys.argv[1])), settings, "cpu")
    network, _ = train_network(settings, training, validation)
    print(compute_accuracy(network, test), time.perf_counter() - start)


if __name__ == "__main__":
    main()
