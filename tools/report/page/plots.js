// Plotly helpers. Plotly interprets some HTML in labels, so user-supplied text is escaped.

const COLORS = {
  complete: "#2f6fd0", pruned: "#a5adba", failed: "#d6453d", interrupted: "#8e6bbf",
  running: "#2e9e6b", best: "#e8890c",
};
const MAX_POINTS = 2000;
const MAX_LABEL_LENGTH = 28;

/** Plotly does not accept a BigInt. */
const toPlotNumber = (cell) => (cell === null ? null : Number(cell));

const escapeHtml = (text) => String(text).replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
const formatLabel = (text) =>
  escapeHtml(String(text).length > MAX_LABEL_LENGTH ? `${String(text).slice(0, MAX_LABEL_LENGTH - 1)}…` : text);
const makeAxis = (title, overrides) => ({
  title: { text: formatLabel(title), standoff: 6 }, automargin: true, zeroline: false, gridcolor: "#eceff4",
  exponentformat: "e", minorloglabels: "complete", ...overrides,
});
/** Returns an axis whose coordinates are indices into `categories`. */
const makeCategoryAxis = (title, categories, overrides) =>
  makeAxis(title, { tickvals: categories.map((_, i) => i), ticktext: categories.map(formatLabel), ...overrides });

const PLOT_OPTIONS = { responsive: true, displayModeBar: false };
const makeLayout = (overrides) => ({
  margin: { l: 8, r: 8, t: 12, b: 8 }, font: { family: "system-ui, sans-serif", size: 12 },
  legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" }, hovermode: "closest", ...overrides,
});

// Maps each plot container to its draw function. One plot is drawn per task, to keep the page responsive.
const pendingPlots = new Map();

function drawNextPlot() {
  const [container, draw] = pendingPlots.entries().next().value;
  try {
    draw();
  } finally {
    pendingPlots.delete(container);
    if (pendingPlots.size) setTimeout(drawNextPlot);
    else document.body.dataset.drawn = Number(document.body.dataset.drawn ?? 0) + 1;
  }
}

/** Queues a plot and returns its container. Clicking a point opens the trial whose number is its `customdata`. */
function schedulePlot(parent, name, traces, layout) {
  const id = `${parent.closest("[data-id]").dataset.id}/${name}`;
  const container = reuseElement(id, parent, () => createElement("div", { className: "plot" }));
  if (!pendingPlots.size) setTimeout(drawNextPlot);
  pendingPlots.set(container, () => {
    const isFirstDraw = !container.on;
    Plotly.react(container, traces, makeLayout({ uirevision: id, ...layout }), PLOT_OPTIONS);
    if (!isFirstDraw) return;
    container.on("plotly_click", ({ points }) => points[0].customdata >= 0 && openTrial(points[0].customdata));
  });
  return container;
}

/** Returns up to `maxCount` evenly spaced items, plus every item that satisfies `isRequired`. */
function sampleItems(items, maxCount, isRequired = () => false) {
  const stride = Math.ceil(items.length / maxCount);
  return items.filter((item, i) => i % stride === 0 || isRequired(item));
}

const formatSampleNote = (shownCount, totalCount) =>
  shownCount < totalCount ? ` Showing a sample of ${shownCount.toLocaleString("en")} of ${formatCount(totalCount, "trial")}.` : "";

/** Returns a log axis if minimized, positive `values` span a factor over 100, else a linear axis that clips extreme outliers. */
function makeValueAxis(study, values) {
  const sorted = Float64Array.from(values).sort();
  const [low, high] = [sorted[0], sorted.at(-1)];
  if (low > 0 && high / low > 100 && study.sign > 0) return makeAxis(study.status.metric, { type: "log" });
  const best = study.sign > 0 ? low : high;
  const worstDecile = sorted[Math.floor((sorted.length - 1) * (study.sign > 0 ? 0.9 : 0.1))];
  const span = Math.abs(worstDecile - best);
  if (!(span > 0 && high - low > 50 * span)) return makeAxis(study.status.metric);
  const range = [best - study.sign * span * 0.1, best + study.sign * span * 2].sort((a, b) => a - b);
  return makeAxis(`${study.status.metric} (clipped)`, { range });
}

/** Returns a trace with one marker per row, at getX(row) and the objective value. */
function makeScatterTrace(study, name, rows, getX, markerOverrides) {
  const { number, value } = study.columns;
  return {
    name, mode: "markers", x: rows.map(getX), y: rows.map((row) => value[row]),
    customdata: rows.map((row) => number[row]), hoverinfo: "text", showlegend: rows.length > 0,
    text: rows.map((row) => `trial ${number[row]}: ${formatValue(value[row])}`),
    marker: { size: study.plottedRows.length > 400 ? 4 : 7, opacity: 0.75, color: COLORS[name], ...markerOverrides },
  };
}

const makeBestMarker = (study, getX) =>
  makeScatterTrace(study, "best", study.plottedRows.filter((row) => row === study.bestRow), getX, {
    symbol: "star", size: 14, opacity: 1, line: { width: 1, color: "white" },
  });

/** Returns a single trace that draws all `lines`, each of which is [xs, ys, trialNumber]. */
function makeLineTrace(name, lines, lineOverrides) {
  const joinLines = (getValues) => lines.flatMap((line) => [...getValues(line), null]);
  return {
    name, mode: "lines", line: { color: COLORS[name], width: 1, ...lineOverrides }, showlegend: lines.length > 0,
    x: joinLines(([xs]) => xs), y: joinLines(([, ys]) => ys), customdata: joinLines(([xs, , number]) => xs.map(() => number)),
    hovertemplate: "trial %{customdata}<extra></extra>",
  };
}
