"""PyTorch's training steps per second on one GPU, summed over concurrent trials.

Each trial is a CUDA graph of several steps on its own stream, with fused Adam, TF32, channels-last
tensors and cuDNN's autotuner. On the CPU, for a dry run, the same steps run without a graph.
"""

import time
from collections.abc import Callable

import torch
from torch import Tensor

from tools.bench.paper_settings import Settings
from tools.bench.torch_networks import Network, TorchOptions

STEPS_PER_GRAPH = 4
EXAMPLE_COUNT = 4096

#: Runs STEPS_PER_GRAPH training steps of one trial.
StepFunction = Callable[[], None]


def allow_tf32() -> None:
    torch.backends.cuda.matmul.allow_tf32 = True
    torch.backends.cudnn.allow_tf32 = True


def capture_graph(run_steps: StepFunction) -> StepFunction:
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        run_steps()
        graph.capture_begin()
        run_steps()
        graph.capture_end()

    # The default argument keeps the graph's tensors alive.
    def replay(_: StepFunction = run_steps) -> None:
        with torch.cuda.stream(stream):
            graph.replay()

    return replay


def make_trial(
    settings: Settings, inputs: Tensor, labels: Tensor, class_count: int
) -> StepFunction:
    network = Network(settings, inputs[:1].cpu(), class_count, TorchOptions()).to(inputs.device)
    optimizer = torch.optim.Adam(
        network.parameters(),
        settings["learning_rate"],
        weight_decay=settings["weight_decay"],
        fused=True,
        capturable=inputs.is_cuda,
    )
    shape = STEPS_PER_GRAPH, settings["batch_size"]
    batches = torch.randint(len(inputs), shape, device=inputs.device)

    def run_steps() -> None:
        for batch in batches:
            optimizer.zero_grad()
            network(inputs.index_select(0, batch), labels.index_select(0, batch)).backward()
            optimizer.step()

    return capture_graph(run_steps) if inputs.is_cuda else run_steps


def measure_step_rate(trials: list[StepFunction], replay_count: int, device: str) -> float:
    torch.get_device_module(device).synchronize()
    start = time.perf_counter()
    for _ in range(replay_count):
        for trial in trials:
            trial()
    torch.get_device_module(device).synchronize()
    return STEPS_PER_GRAPH * replay_count * len(trials) / (time.perf_counter() - start)


def measure_step_rates(
    settings: Settings, class_count: int, trial_counts: list[int], seconds: float, device: str
) -> dict[int, float]:
    """Returns the steps per second for each number of concurrent trials."""
    allow_tf32()
    torch.backends.cudnn.benchmark = True
    row_count = 2 ** settings["level"] if settings["model"] == "wpt_cnn" else 1
    inputs = torch.randn(
        EXAMPLE_COUNT, 1, row_count, settings["window"] // row_count, device=device
    )
    labels = torch.randint(class_count, (EXAMPLE_COUNT,), device=device)
    trials = [make_trial(settings, inputs, labels, class_count) for _ in range(max(trial_counts))]
    rates = {}
    for count in trial_counts:
        warm_up_rate = measure_step_rate(trials[:count], 3, device)
        replay_count = max(3, round(2 * seconds * warm_up_rate / (STEPS_PER_GRAPH * count)))
        rates[count] = measure_step_rate(trials[:count], replay_count, device)
    return rates
