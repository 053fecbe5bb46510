"""`tools/dev bench study`: time to a target accuracy, for lehr and for Optuna with PyTorch.

The arguments are the networks to compare. docs/benchmarks.md describes the method.
"""

import math
import shutil
import sys
from dataclasses import dataclass
from itertools import product
from statistics import geometric_mean, median, stdev

from playwright.sync_api import sync_playwright
from plotly.subplots import make_subplots

from tools.bench.common import Json, print_table
from tools.bench.study import study_runs
from tools.bench.study.tasks import RESULTS_DIRECTORY, TASKS, TRIAL_COUNT, Task

SEEDS = range(1, 6)


@dataclass
class TunerResults:
    """The studies of one tuner on one task. Both lists have one entry per seed."""

    trials: list[list[Json]]
    incumbents: list[list[Json]]

    @classmethod
    def from_trials(cls, task: Task, trials: list[list[Json]]) -> "TunerResults":
        def evaluate_incumbents(job: tuple[int, list[Json]]) -> list[Json]:
            seed, study_trials = job
            return [
                study_runs.evaluate_on_new_seeds(task, seed, trial)
                for trial in study_runs.list_incumbents(study_trials)
            ]

        jobs = zip(SEEDS, trials, strict=True)
        return cls(trials, study_runs.map_on_cores(evaluate_incumbents, jobs))

    def get_accuracies_at(self, seconds: float, key: str = "validation") -> list[float]:
        """Returns the accuracy of each seed's incumbent at `seconds`, or 0 if it has none yet."""
        return [
            [0, *(trial[key] for trial in study if trial["ended"] <= seconds)][-1]
            for study in self.incumbents
        ]

    def compute_median_curve(self) -> dict[float, float]:
        """Maps each time at which an incumbent changes to the median validation accuracy."""
        times = sorted(trial["ended"] for study in self.incumbents for trial in study)
        return {seconds: median(self.get_accuracies_at(seconds)) for seconds in times}

    def find_time_to_target(self, target: float) -> float:
        curve = self.compute_median_curve()
        return next((seconds for seconds in curve if curve[seconds] >= target), math.inf)

    def estimate_pruning_speedup(self, seconds: float) -> float:
        """For the trials that ended by `seconds`: their time without pruning over their time."""
        trials = [trial for study in self.trials for trial in study if trial["ended"] <= seconds]
        unpruned_seconds = sum(
            trial["seconds"] * trial["params"]["epochs"] / trial["epochs"] for trial in trials
        )
        return float(unpruned_seconds / sum(trial["seconds"] for trial in trials))


@dataclass
class StudyComparison:
    model: str
    lehr: TunerResults
    without_initial_points: TunerResults
    baseline: TunerResults
    #: The median time that the baseline needs for all its trials.
    baseline_total_seconds: float
    #: The baseline's final median validation accuracy, minus one standard error.
    target: float

    @classmethod
    def from_task(cls, task: Task) -> "StudyComparison":
        baseline_trials = [study_runs.run_baseline(task, seed) for seed in SEEDS]
        lehr_trials = [study_runs.run_lehr(task, seed) for seed in SEEDS]
        ablated_trials = [study_runs.run_without_initial_points(task, seed) for seed in SEEDS]
        baseline = TunerResults.from_trials(task, baseline_trials)
        final_accuracies = baseline.get_accuracies_at(math.inf)
        standard_error = stdev(final_accuracies) / math.sqrt(len(final_accuracies))
        return cls(
            model=task.model,
            lehr=TunerResults.from_trials(task, lehr_trials),
            without_initial_points=TunerResults.from_trials(task, ablated_trials),
            baseline=baseline,
            baseline_total_seconds=median(trials[-1]["ended"] for trials in baseline_trials),
            target=median(final_accuracies) - standard_error,
        )

    def find_times_to_target(self) -> tuple[float, float]:
        """Returns the seconds for lehr and for the baseline."""
        return (
            self.lehr.find_time_to_target(self.target),
            self.baseline.find_time_to_target(self.target),
        )

    def format_summary_row(self) -> list[str]:
        lehr_seconds, baseline_seconds = self.find_times_to_target()
        final_accuracies = [
            f"{100 * median(results.get_accuracies_at(math.inf, key)):.2f}"
            for key in ("validation", "test")
            for results in (self.lehr, self.baseline)
        ]
        first_accuracy = median(study[0]["validation"] for study in self.lehr.incumbents)
        timings = (
            lehr_seconds,
            baseline_seconds,
            baseline_seconds / lehr_seconds,
            self.baseline_total_seconds,
            self.baseline_total_seconds / lehr_seconds,
        )
        return [
            self.model,
            f"{100 * self.target:.2f}",
            *(f"{value:.1f}" for value in timings),
            f"{100 * first_accuracy:.2f}",
            *final_accuracies,
        ]

    def format_variants_row(self) -> list[str]:
        """Covers two stricter variants: no initial points, and the baseline's median as target."""
        baseline_median = median(self.baseline.get_accuracies_at(math.inf))
        variants = (self.without_initial_points, self.target), (self.lehr, baseline_median)
        cells = [self.model]
        for results, target in variants:
            lehr_seconds = results.find_time_to_target(target)
            baseline_seconds = self.baseline.find_time_to_target(target)
            timings = lehr_seconds, baseline_seconds, baseline_seconds / lehr_seconds
            cells += [f"{100 * target:.2f}", *(f"{value:.1f}" for value in timings)]
        return cells

    def format_factors_row(self) -> list[str]:
        """Factors the speedup into training speed, pruning and the remainder."""
        lehr_seconds, baseline_seconds = self.find_times_to_target()
        incumbents = [trial for study in self.baseline.incumbents for trial in study]
        torch_seconds = sum(trial["seconds"] for trial in incumbents)
        training = torch_seconds / sum(trial["lehr_seconds"] for trial in incumbents)
        lehr_pruning = self.lehr.estimate_pruning_speedup(lehr_seconds)
        pruning = lehr_pruning / self.baseline.estimate_pruning_speedup(baseline_seconds)
        factors = training, pruning, baseline_seconds / lehr_seconds / training / pruning
        return [self.model, *(f"{factor:.2f}" for factor in factors)]


def plot_results(comparisons: list[StudyComparison]) -> None:
    titles = [comparison.model for comparison in comparisons]
    figure = make_subplots(1, len(comparisons), subplot_titles=titles)
    for column, comparison in enumerate(comparisons, 1):
        subplot = {"row": 1, "col": column}
        for name, results, max_seconds, color in (
            ("lehr", comparison.lehr, study_runs.LEHR_TIMEOUT_SECONDS, "#2f6fd0"),
            (
                "lehr without initial points",
                comparison.without_initial_points,
                study_runs.NO_INITIAL_POINTS_TIMEOUT_SECONDS,
                "#9dbbe8",
            ),
            ("Optuna + PyTorch", comparison.baseline, comparison.baseline_total_seconds, "#e8890c"),
        ):
            curve = results.compute_median_curve()
            points = [(x, y) for x, y in curve.items() if y and x < max_seconds]
            x, y = zip(*points, (max_seconds, points[-1][1]), strict=True)
            line = {"shape": "hv", "color": color}
            figure.add_scatter(
                x=x, y=y, name=name, mode="lines", line=line, showlegend=column == 1, **subplot
            )
        figure.add_hline(comparison.target, line_dash="dot", line_width=1, **subplot)
    figure.update_xaxes(type="log", title="seconds", minorloglabels="complete")
    figure.update_yaxes(tickformat=".1%")
    figure.update_yaxes(title="median accuracy on new seeds", col=1)
    legend = {"orientation": "h", "y": -0.25}
    figure.update_layout(template="simple_white", legend=legend, margin={"t": 30, "r": 20})
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 380})
        page.set_content(figure.to_html(config={"staticPlot": True}))
        page.screenshot(path=RESULTS_DIRECTORY / "comparison.png")


def print_results(comparisons: list[StudyComparison]) -> None:
    target_header = ["target, %", "lehr to target, s", "baseline to target, s", "speedup"]
    header = [
        *("network", *target_header, f"baseline's {TRIAL_COUNT} trials, s", "speedup"),
        *("lehr first trial, %", "lehr final, %", "baseline final, %"),
        *("lehr test, %", "baseline test, %"),
    ]
    print_table("Medians over seeds", header, map(StudyComparison.format_summary_row, comparisons))
    print_table(
        "Factors of the speedup to target",
        ["network", "kernels and features", "pruning", "search and startup"],
        map(StudyComparison.format_factors_row, comparisons),
    )
    print_table(
        "Left: lehr without initial points. Right: the baseline's median as target",
        ["network", *target_header * 2],
        map(StudyComparison.format_variants_row, comparisons),
    )
    times = map(StudyComparison.find_times_to_target, comparisons)
    speedups = [baseline_seconds / lehr_seconds for lehr_seconds, baseline_seconds in times]
    if all(speedups):
        print(f"\nGeometric mean of the speedup to target: {geometric_mean(speedups):.1f}")


def main() -> None:
    tasks = [task for task in TASKS if task.model in (sys.argv[1:] or [task.model])]
    # Fill the result cache in parallel; from_task() then only reads these studies.
    study_runs.map_on_cores(Task.load_definition, tasks)
    tuners = study_runs.run_baseline, study_runs.run_lehr, study_runs.run_without_initial_points
    study_runs.map_on_cores(lambda job: job[0](*job[1:]), product(tuners, reversed(tasks), SEEDS))
    comparisons = [StudyComparison.from_task(task) for task in tasks]
    print_results(comparisons)
    plot_results(comparisons)


if __name__ == "__main__":
    main()
