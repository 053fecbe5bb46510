// The Pareto front of a study with several objectives: a table of its trials, and one plot per secondary objective.

const PARETO_SECTION = "Pareto front";
const MAX_FRONT_TABLE_ROWS = 20;

function showFrontTable(study, frontRows) {
  const { objectives, columns } = study;
  const rows = sampleItems(frontRows, MAX_FRONT_TABLE_ROWS, (row) => row === frontRows.at(-1));
  const valueColumns = [columns.value, ...objectives.slice(1).map(({ metric }) => study.metrics.get(metric)), ...study.params.values()];
  const header = ["trial", ...objectives.map(({ metric, goal }) => `${metric} (${goal})`), ...study.params.keys()];
  const createCells = (row) => [createTrialLink(columns.number[row]), ...valueColumns.map((cells) => formatValue(cells[row]))];
  const description = `No other trial is at least as good in every objective and better in one. Sorted by ${objectives[0].metric}.` +
    formatSampleNote(rows.length, frontRows.length);
  createCard(PARETO_SECTION, "Non-dominated trials", description, true).replaceChildren(createTable(header, rows.map(createCells)));
}

function showParetoFront(study) {
  const frontRows = study.front.map(study.findRow).filter((row) => row >= 0);
  if (!study.isMultiObjective || !frontRows.length) return;
  showFrontTable(study, frontRows);
  if (study.plottedRows.length < 2) return;
  const [primary, ...secondaryObjectives] = study.objectives;
  secondaryObjectives.forEach((secondary) => {
    const column = study.metrics.get(secondary.metric);
    const getX = (row) => toPlotNumber(column[row]);
    const description = `Click a point to open its trial.${formatSampleNote(study.plottedRows.length, study.scoredCount)}`;
    const traces = [
      makeScatterTrace(study, "complete", study.getPlottedRows("complete"), getX),
      makeScatterTrace(study, "front", sampleItems(frontRows, MAX_POINTS), getX, { color: COLORS.best, size: 9 }),
    ];
    schedulePlot(createCard(PARETO_SECTION, `Pareto front: ${primary.metric} vs. ${secondary.metric}`, description), "plot", traces, {
      xaxis: makeAxis(`${secondary.metric} (${secondary.goal})`), yaxis: makeAxis(`${primary.metric} (${primary.goal})`),
    });
  });
}
