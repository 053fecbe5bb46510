// The Search section: optimization history, annealing chain, learning curves, worker timeline and failures.

const SEARCH_SECTION = "Search";

function showOptimizationHistory(study) {
  // Each improvement is [trial number, seconds, objective value].
  const { columns, improvements, status } = study;
  const description = `Click a point to open its trial.${formatSampleNote(study.plottedRows.length, study.scoredCount)}`;
  const views = [
    ["Best value over trials", "trial", (row) => columns.number[row], 0, columns.number.at(-1)],
    ["Best value over time", "seconds", (row) => columns.started[row] + columns.seconds[row], 1, status.seconds],
  ];
  for (const [title, axisTitle, getX, xIndex, maxX] of views) {
    // Parallel trials finish out of order, so drop the points that would make x decrease.
    const points = improvements.filter((point, i) => !improvements.slice(i + 1, i + 300).some((later) => later[xIndex] < point[xIndex]));
    const bestTrace = {
      name: "best so far", mode: "lines", line: { shape: "hv", color: COLORS.best }, hoverinfo: "skip",
      x: [...points.map((point) => point[xIndex]), maxX], y: [...points.map((point) => point[2]), points.at(-1)?.[2]],
    };
    const stateTraces = ["pruned", "complete"].map((state) => makeScatterTrace(study, state, study.getPlottedRows(state), getX));
    schedulePlot(createCard(SEARCH_SECTION, title, description), "plot", [...stateTraces, bestTrace], {
      xaxis: makeAxis(axisTitle), yaxis: study.makeValueAxis(),
    });
  }
}

function showAnnealingChain(study) {
  const { columns } = study;
  const rows = study.plottedRows.filter((row) => columns.accepted[row] !== null);
  if (!rows.length) return;
  const getX = (row) => columns.number[row];
  const acceptedRows = rows.filter((row) => columns.accepted[row]);
  const rejectedRows = rows.filter((row) => !columns.accepted[row]);
  const traces = [
    makeScatterTrace(study, "rejected", rejectedRows, getX, { color: COLORS.pruned, symbol: "x" }),
    { ...makeScatterTrace(study, "accepted (chain state)", acceptedRows, getX, { color: COLORS.complete }),
      mode: "lines+markers", line: { shape: "hv", width: 1, color: COLORS.complete } },
    { name: "temperature", mode: "lines", yaxis: "y2", x: rows.map(getX), y: rows.map((row) => columns.temperature[row]),
      line: { color: COLORS.failed, width: 1.5 } },
  ];
  const description = "Each trial is a move from the current state of the chain. " +
    `A worse trial is less likely to be accepted at a lower temperature.${formatSampleNote(study.plottedRows.length, study.scoredCount)}`;
  schedulePlot(createCard(SEARCH_SECTION, "Annealing chain", description), "plot", traces, {
    xaxis: makeAxis("trial", { anchor: "y2" }), yaxis: { ...study.makeValueAxis(), domain: [0.28, 1] },
    yaxis2: makeAxis("temp.", { domain: [0, 0.2], nticks: 3, rangemode: "tozero" }),
  });
}

function showLearningCurves(study) {
  const curves = [...study.details.values()].filter(({ steps }) => steps.length > 1);
  if (!curves.length) return;
  const getGroup = ({ number }) => (number === study.best?.number ? "best" : study.columns.state[study.findRow(number)]);
  const traces = ["pruned", "failed", "complete", "running", "best"].map((group) => {
    const lines = curves.filter((curve) => getGroup(curve) === group).map(({ steps, values, number }) => [steps, values, number]);
    return { ...makeLineTrace(group, lines, { width: group === "best" ? 3 : 1 }), opacity: group === "complete" ? 0.45 : 1 };
  });
  const allValues = curves.flatMap(({ values }) => values).filter((value) => value !== null);
  const description = `Pruned trials stop early.${formatSampleNote(study.details.size, study.trialCount)}`;
  schedulePlot(createCard(SEARCH_SECTION, "Learning curves", description), "plot", traces, {
    xaxis: makeAxis("step"), yaxis: makeValueAxis(study, allValues),
  });
}

function showWorkerTimeline(study) {
  const { columns } = study;
  const rows = study.rows.slice(-MAX_POINTS / 2);
  // Each run is [trial number, worker index, start time, duration].
  const makeBarTrace = (name, runs, color) => ({
    name, type: "bar", orientation: "h", customdata: runs.map((run) => run[0]), y: runs.map((run) => run[1]),
    base: runs.map((run) => run[2]), x: runs.map((run) => run[3]), showlegend: runs.length > 0, width: 0.7,
    marker: { color, line: { color: "white", width: rows.length > 300 ? 0 : 0.5 } },
    hovertemplate: "trial %{customdata}<extra></extra>",
  });
  const getDuration = (row) => (columns.state[row] === "running" ? study.status.seconds - columns.started[row] : columns.seconds[row]);
  const makeRun = (row) => [columns.number[row], columns.worker[row], columns.started[row], getDuration(row)];
  const traces = ["complete", "pruned", "failed", "interrupted", "running"].map((state) =>
    makeBarTrace(state, rows.filter((row) => columns.state[row] === state).map(makeRun), COLORS[state]));
  const workerCount = Math.max(...rows.map((row) => columns.worker[row])) + 1;
  const description = `Gaps are idle time.${rows.length < study.trialCount ? ` Showing the last ${formatCount(rows.length, "trial")}.` : ""}`;
  schedulePlot(createCard(SEARCH_SECTION, "Worker timeline", description), "plot", [...traces, makeBarTrace("repeat", study.repeats, COLORS.best)], {
    barmode: "overlay", showlegend: true, xaxis: makeAxis("seconds"),
    yaxis: makeAxis("worker", { dtick: Math.ceil(workerCount / 8), range: [workerCount - 0.4, -0.6], showgrid: false }),
  });
}

function showSearch(study) {
  if (study.plottedRows.length > 1) {
    showOptimizationHistory(study);
    showAnnealingChain(study);
  }
  showLearningCurves(study);
  if (study.rows.length > 1) showWorkerTimeline(study);
  if (study.best && study.failures.length) {
    createCard(SEARCH_SECTION, "Failures by cause", "Errors that differ only in numeric values are grouped.").replaceChildren(createFailureTable(study));
  }
  if (study.changes.length) {
    createCard(SEARCH_SECTION, "Study changes", "").replaceChildren(createTable(["before trial", "change"], study.changes));
  }
}
