// The Parameters section: importance, contour, slice and parallel coordinates plots.

const PARAMETERS_SECTION = "Parameters";
const MAX_SLICES = 24;
const MAX_PARALLEL_AXES = 12;
// Line colors of the parallel coordinates plot, from the worst quantile to the best.
const QUANTILE_COLORS = ["#dfe5ee", "#b5c8e6", "#7aa2dc", "#2f6fd0", "#123a78"];

/** Maps the values of a parameter to axis coordinates: the value itself for a range, else its index in `categories`. */
function makeScale(study, parameter) {
  const column = study.params.get(parameter.name);
  if (parameter.is_range) {
    const axis = makeAxis(parameter.name, { type: parameter.log ? "log" : "linear" });
    return { toCoordinate: toPlotNumber, getRowCoordinate: (row) => toPlotNumber(column[row]), axis };
  }
  const observed = study.plottedRows.map((row) => column[row]).filter((value) => value !== null);
  const sortLists = () => observed.sort((a, b) => a.length - b.length || formatValue(a).localeCompare(formatValue(b), "en", { numeric: true }));
  const categories = [...new Set([...parameter.values.map(toCell), ...(parameter.values.length ? observed : sortLists())].map(formatValue))];
  const indexByCategory = new Map(categories.map((category, i) => [category, i]));
  const toCoordinate = (value) => (value === null ? null : indexByCategory.get(formatValue(value)));
  const hasTicks = categories.length <= 16;
  const axis = makeCategoryAxis(parameter.name, categories, { range: [-0.5, categories.length - 0.5], showticklabels: hasTicks, showgrid: hasTicks });
  return { categories, toCoordinate, getRowCoordinate: (row) => toCoordinate(column[row]), axis };
}

function showImportance(study, rankedParameters) {
  const { quality, trials } = study.influence;
  const topParameters = rankedParameters.slice(0, 16).reverse();
  const reliability = quality < 0.5 ? "the estimates are unreliable" : quality < 0.8 ? "only the ranking is fairly reliable" : "the estimates are reliable";
  const description = "Total Sobol index: the fraction of the objective's variance over the search space that involves each parameter. " +
    `The surrogate model was fitted to ${formatCount(trials, "trial")} and explains ${Math.round(100 * quality)} % of the variance ` +
    `of held-out trials, so ${reliability}.`;
  const trace = {
    type: "bar", orientation: "h", x: topParameters.map(({ importance }) => importance), y: topParameters.map((_, i) => i), hoverinfo: "skip",
    text: topParameters.map(({ importance }) => formatPercent(importance)), textposition: "outside", cliponaxis: false,
    marker: { color: quality < 0.5 ? COLORS.pruned : COLORS.complete },
  };
  schedulePlot(createCard(PARAMETERS_SECTION, "Importance", description), "plot", [trace], {
    xaxis: makeAxis("", { tickformat: ".0%", range: [0, 1.2 * rankedParameters[0].importance] }),
    yaxis: makeCategoryAxis("", topParameters.map(({ name }) => name), { showgrid: false }),
  });
}

function showContour(study, rankedParameters) {
  const { contours } = study.influence;
  if (!contours.length) return;
  const description = "Prediction of the surrogate model, with the other parameters fixed at the best trial. Darker is better.";
  const body = createCard(PARAMETERS_SECTION, "Contour", description);
  const select = reuseElement("contour/select", body, () => createElement("select", { ariaLabel: "Parameter pair" }));
  const pairNames = contours.map(({ x, y }) => `${x} and ${y}`);
  if (select.textContent !== pairNames.join("")) select.replaceChildren(...pairNames.map((name) => createElement("option", {}, name)));
  select.onchange = () => showStudy(study);
  const contour = contours[select.selectedIndex];
  const [xScale, yScale] = [contour.x, contour.y].map((name) => rankedParameters.find((parameter) => parameter.name === name).scale);
  const makeOverlay = (trace, rows) => ({ ...trace, y: rows.map(yScale.getRowCoordinate), showlegend: false });
  const trialMarker = { color: "#1d2430", size: 3, opacity: 0.5 };
  const traces = [
    { type: "contour", x: contour.xs.map(toCell).map(xScale.toCoordinate), y: contour.ys.map(toCell).map(yScale.toCoordinate), z: contour.z, reversescale: study.sign > 0,
      colorscale: [[0, "#f4f7fb"], [1, "#2f6fd0"]], line: { width: 0.3 }, colorbar: { thickness: 10 }, hoverinfo: "z" },
    makeOverlay(makeScatterTrace(study, "trials", study.plottedRows, xScale.getRowCoordinate, trialMarker), study.plottedRows),
    makeOverlay(makeBestMarker(study, xScale.getRowCoordinate), [study.bestRow]),
  ];
  schedulePlot(body, "plot", traces, { xaxis: xScale.axis, yaxis: yScale.axis, uirevision: select.value });
}

function showSlices(study, rankedParameters) {
  const description = "Objective value of each trial against one parameter. The other parameters are not held fixed." +
    formatSampleNote(study.sliceRows.length, study.scoredCount) +
    (rankedParameters.length > MAX_SLICES ? ` Showing the first ${MAX_SLICES} parameters.` : "");
  const body = Object.assign(createCard(PARAMETERS_SECTION, "Slices", description, true), { className: "plot-grid" });
  rankedParameters.slice(0, MAX_SLICES).forEach(({ scale }, i) => {
    const stateTraces = ["pruned", "complete"].map((state) =>
      makeScatterTrace(study, state, study.sliceRows.filter((row) => study.columns.state[row] === state), scale.getRowCoordinate));
    schedulePlot(body, i, [...stateTraces, makeBestMarker(study, scale.getRowCoordinate)], {
      showlegend: false, xaxis: scale.axis, yaxis: { ...study.makeValueAxis(), title: null }, uirevision: scale.axis.title.text,
    });
  });
}

/** Returns the height of each row on the axis of a parameter (0 to 1, negative if inactive) and the [height, label] ticks. */
function makeParallelAxis(study, rows, { name, log, scale }) {
  const coordinates = rows.map(scale.getRowCoordinate).map((x) => (log && !scale.categories && x !== null ? Math.log(x) : x));
  const activeCoordinates = coordinates.filter((x) => x !== null);
  const [low, high] = [Math.min(...activeCoordinates), Math.max(...activeCoordinates)];
  const toHeight = (x) => (x === null ? -0.15 : high > low ? (x - low) / (high - low) : 0.5);
  const column = study.params.get(name);
  const tickCoordinates = scale.categories?.length <= 8 ? [...new Set(activeCoordinates)] : [low, high];
  const ticks = tickCoordinates.map((x) => [toHeight(x), formatValue(column[rows[coordinates.indexOf(x)]])]);
  return { name, heights: coordinates.map(toHeight), ticks };
}

/** Uses line traces, because Plotly's parcoords trace requires WebGL. */
function showParallelCoordinates(study, rankedParameters) {
  const { value, number } = study.columns;
  const rows = sampleItems(study.getPlottedRows("complete"), 200, (row) => row === study.bestRow);
  rows.sort((a, b) => study.sign * (value[b] - value[a]));
  if (rows.length < 3 || rankedParameters.length < 2) return;
  const axisCount = Math.min(MAX_PARALLEL_AXES, Math.floor(innerWidth / 100));
  const axes = rankedParameters.slice(0, axisCount).map((parameter) => makeParallelAxis(study, rows, parameter));
  const makeLine = (i) => [axes.map((_, x) => x), axes.map(({ heights }) => heights[i]), number[rows[i]]];
  const traces = QUANTILE_COLORS.map((color, quantile) => {
    const indices = [...rows.keys()].filter((i) => Math.floor((i * QUANTILE_COLORS.length) / rows.length) === quantile);
    return makeLineTrace("", indices.map(makeLine), { color });
  });
  if (rows.includes(study.bestRow)) traces.push(makeLineTrace("best", [makeLine(rows.indexOf(study.bestRow))], { width: 3 }));
  const annotations = axes.flatMap(({ ticks }, x) =>
    ticks.map(([y, text]) => ({ x, y, text: formatLabel(text), showarrow: false, bgcolor: "#ffffffd0", font: { size: 11 } })));
  const description = "One line per complete trial. Darker is better. A line passes below the axis of an inactive parameter." +
    formatSampleNote(rows.length, study.status.complete) +
    (axes.length < rankedParameters.length ? ` Showing the first ${axes.length} parameters.` : "");
  schedulePlot(createCard(PARAMETERS_SECTION, "Parallel coordinates", description, true), "plot", traces, {
    showlegend: false, annotations, yaxis: { visible: false },
    xaxis: makeCategoryAxis("", axes.map(({ name }) => name), { gridcolor: "#5b6575", range: [-0.4, axes.length - 0.6] }),
  });
}

function showParameters(study) {
  if (study.plottedRows.length < 2) return;
  const rankedParameters = study.parameters.map((parameter, i) => ({ ...parameter, importance: study.influence?.shares[i] ?? 0 }));
  rankedParameters.sort((a, b) => b.importance - a.importance);
  rankedParameters.forEach((parameter) => (parameter.scale = makeScale(study, parameter)));
  if (study.influence) {
    showImportance(study, rankedParameters);
    showContour(study, rankedParameters);
  }
  showSlices(study, rankedParameters);
  showParallelCoordinates(study, rankedParameters);
}
