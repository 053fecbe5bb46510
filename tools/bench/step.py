"""Times one training step of each network in lehr and in PyTorch, on one core.

A step is the forward pass, the backward pass and an Adam update, on a batch of noise. Each PyTorch
variant is timed, and lehr is compared with the fastest. The argument `avx2` restricts lehr to AVX2;
tools/dev sets the environment variables that do the same for PyTorch.
"""

import itertools
import statistics
import sys
from dataclasses import replace

import torch
from torch.utils.flop_counter import FlopCounterMode

from tools.bench.common import (
    TimingComparison,
    compare_timings,
    measure_median_ms,
    pin_to_one_core,
    print_table,
    sample_default_space,
    start_lehr_timer,
)
from tools.bench.paper_settings import PAPER_SETTINGS, Settings
from tools.bench.torch_networks import Network, TorchOptions, make_optimizer

IS_AVX2_ONLY = "avx2" in sys.argv
BATCH_COUNT = 8
#: The channel count and the class count for each model.
DATA_SHAPES = {"wpt_cnn": (1, 12), "wdcnn": (2, 4), "capsule": (2, 4)}


class TorchStep:
    """A PyTorch training step on random batches. The constructor runs one warm-up step."""

    def __init__(self, settings: Settings, options: TorchOptions) -> None:
        channel_count, class_count = DATA_SHAPES[settings["model"]]
        row_count, batch_size = 2 ** settings.get("level", 0), settings["batch_size"]
        shape = (batch_size, channel_count, row_count, -(-settings["window"] // row_count))
        layout = torch.channels_last if options.channels_last else torch.contiguous_format
        batches = [
            (
                torch.randn(shape).contiguous(memory_format=layout),
                torch.randint(class_count, (batch_size,)),
            )
            for _ in range(BATCH_COUNT)
        ]
        self.options = options
        self.batches = itertools.cycle(batches)
        self.network = Network(settings, batches[0][0], class_count, options)
        self.optimizer = make_optimizer(self.network, settings, options)
        self.compute_loss = (
            torch.compile(self.network, dynamic=False) if options.compiled else self.network
        )
        self.run()

    def run(self) -> None:
        self.optimizer.zero_grad()
        self.compute_loss(*next(self.batches)).backward()
        self.optimizer.step()

    def count_flops(self) -> int:
        """Counts the operations of direct convolutions and matrix products in one step."""
        with FlopCounterMode(display=False) as counter:
            self.network(*next(self.batches)).backward()
        return int(counter.get_total_flops())


def list_eager_variants(model: str) -> list[TorchOptions]:
    routing_choices = [True, False] if model == "capsule" else [True]
    return [
        TorchOptions(channels_last=channels_last, batched_routing=batched_routing)
        for channels_last in (True, False)
        for batched_routing in routing_choices
    ]


def format_options(options: TorchOptions, model: str) -> str:
    labels = ["compiled" if options.compiled else "eager"]
    labels += ["channels-last"] * options.channels_last + ["fused Adam"] * options.fused_optimizer
    labels += ["matmul routing"] * (options.batched_routing and model == "capsule")
    return ", ".join(labels)


def select_fastest(settings: Settings, variants: list[TorchOptions], seconds: float) -> TorchStep:
    steps = [TorchStep(settings, options) for options in variants]
    rounds = [[measure_median_ms(step.run, seconds) for step in steps] for _ in range(2)]
    min_times = [min(times) for times in zip(*rounds, strict=True)]
    return steps[min_times.index(min(min_times))]


def compare_step(
    settings: Settings, baseline: TorchStep, round_count: int, seconds: float
) -> TimingComparison:
    channel_count, class_count = DATA_SHAPES[settings["model"]]
    job = {"what": "step", "settings": settings, "channels": channel_count, "classes": class_count}
    with start_lehr_timer(job | {"avx2": IS_AVX2_ONLY}, seconds) as (lehr_timer, metadata):
        parameter_count = sum(parameter.numel() for parameter in baseline.network.parameters())
        if metadata["parameters"] != parameter_count:
            sys.exit(
                f"parameter count mismatch: lehr has {metadata['parameters']}, "
                f"PyTorch has {parameter_count}; settings: {settings}"
            )
        return compare_timings(
            lehr_timer, lambda: measure_median_ms(baseline.run, seconds), round_count
        )


def compare_paper_settings() -> dict[str, TorchOptions]:
    """Prints the comparison and returns the fastest PyTorch variant of each network."""
    with start_lehr_timer({"what": "peak", "avx2": IS_AVX2_ONLY}, 0.2) as (timer, metadata):
        peak_flops_per_ms = metadata["operations"] / min(timer() for _ in range(5))
    rows, fastest_options = [], {}
    for model, settings in PAPER_SETTINGS.items():
        torch.compiler.reset()
        torch_defaults = TorchOptions(channels_last=False, fused_optimizer=False)
        eager = list_eager_variants(model)
        compiled = [replace(options, compiled=True) for options in eager]
        baseline = select_fastest(settings, [torch_defaults, *eager, *compiled], 0.3)
        result = compare_step(settings, baseline, 7, 0.4)
        fastest_options[model] = baseline.options
        rows.append(
            [
                model,
                f"{result.lehr_time:.2f}",
                f"{result.baseline_time:.2f}",
                result.format_speedup(),
                f"{baseline.count_flops() / result.lehr_time / peak_flops_per_ms:.0%}",
                format_options(baseline.options, model),
            ]
        )
    print_table(
        f"Training step on one core with {metadata['instructions']} "
        f"(peak {peak_flops_per_ms / 1e6:.0f} GFLOP/s), compared with "
        f"PyTorch {torch.__version__} with {torch.backends.cpu.get_cpu_capability()}",
        [
            "network",
            "lehr, ms",
            "PyTorch, ms",
            "speedup (range)",
            "fraction of peak",
            "fastest PyTorch variant",
        ],
        rows,
    )
    return fastest_options


def compare_default_space(model: str, fastest_options: TorchOptions) -> list[str]:
    """torch.compile takes about 30 s, so it is tried only if `fastest_options` uses it."""
    variants = list_eager_variants(model) + [fastest_options] * fastest_options.compiled
    speedups = []
    for params in sample_default_space(model, 20):
        torch.compiler.reset()
        settings = PAPER_SETTINGS[model] | params
        baseline = select_fastest(settings, variants, 0.03)
        speedups.append(compare_step(settings, baseline, 3, 0.08).speedup)
        print(f"  {speedups[-1]:.1f}: {params}", file=sys.stderr)
    summary = statistics.geometric_mean(speedups), min(speedups), max(speedups)
    return [model, *(f"{value:.1f}" for value in summary)]


def main() -> None:
    pin_to_one_core()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    fastest_options = compare_paper_settings()
    if not IS_AVX2_ONLY:
        rows = [compare_default_space(model, options) for model, options in fastest_options.items()]
        header = ["space", "geometric mean", "minimum", "maximum"]
        print_table("Speedup on 20 random points of each default space", header, rows)


if __name__ == "__main__":
    main()
