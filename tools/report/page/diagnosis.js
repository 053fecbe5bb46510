// The Test evaluation section of a trainer study: test set scores, the data split and a preview of each class.

const EVALUATION_SECTION = "Test evaluation";
const CLASS_COLORS = ["#2f6fd0", "#e8890c", "#2e9e6b", "#d6453d", "#8e6bbf", "#8c6144", "#d66bb0", "#6b7685", "#a8a82a", "#22a9bd", "#123a78", "#7a1f1a"];

function showConfusionMatrix({ classes, confusion }) {
  const labels = classes.map(({ label }) => label);
  const heatmap = {
    type: "heatmap", z: confusion.map((row, i) => row.map((count) => count / classes[i].windows)), zmin: 0, zmax: 1,
    text: confusion.map((row) => row.map((count) => (count ? String(count) : ""))), texttemplate: labels.length <= 20 ? "%{text}" : "",
    colorscale: [[0, "#ffffff"], [0.001, "#e6edf9"], [1, "#2f6fd0"]], showscale: false, xgap: 1, ygap: 1, hoverinfo: "text",
  };
  schedulePlot(createCard(EVALUATION_SECTION, "Confusion matrix", "Number of test windows."), "plot", [heatmap], {
    xaxis: makeCategoryAxis("predicted class", labels, { showgrid: false, tickangle: -40, ticklabeloverflow: "allow" }),
    yaxis: makeCategoryAxis("true class", labels, { autorange: "reversed", showgrid: false }),
  });
}

function showRocCurves({ classes }) {
  const traces = classes.map(({ label, auc, roc }, i) => ({
    name: `${formatLabel(label)} ${auc.toFixed(3)}`, mode: "lines", line: { color: CLASS_COLORS[i % CLASS_COLORS.length] },
    x: roc.map((point) => point[0]), y: roc.map((point) => point[1]),
  }));
  schedulePlot(createCard(EVALUATION_SECTION, "ROC", "One-vs-rest curve of each class. The legend shows the AUC."), "plot", traces, {
    xaxis: makeAxis("false positive rate", { range: [-0.02, 1] }), yaxis: makeAxis("true positive rate", { range: [0, 1.02] }), legend: {},
  });
}

function showAccuracyTables({ conditions, recordings }) {
  const conditionRows = Object.entries(conditions).flatMap(([column, accuracies]) =>
    Object.entries(accuracies).map(([value, accuracy]) => [column, value, formatPercent(accuracy)]));
  if (conditionRows.length) {
    createCard(EVALUATION_SECTION, "Accuracy by condition", "").replaceChildren(createTable(["column", "value", "accuracy"], conditionRows));
  }
  const worst = [...recordings].sort((a, b) => a.accuracy - b.accuracy).slice(0, 8);
  const recordingRows = worst.map(({ file, label, verdict, accuracy }) => [file, label, verdict, formatPercent(accuracy)]);
  createCard(EVALUATION_SECTION, "Recordings with the lowest accuracy", `Showing ${worst.length} of ${recordings.length}.`)
    .replaceChildren(createTable(["file", "true class", "predicted class", "accuracy"], recordingRows));
}

function showDataSplit(study) {
  const traces = ["train", "validation", "test"].map((partition, i) => ({
    name: partition, type: "bar", orientation: "h", marker: { color: [COLORS.pruned, COLORS.complete, COLORS.best][i] },
    x: study.classes.map(({ seconds }) => seconds[i]), y: study.classes.map((_, classIndex) => classIndex), hoverinfo: "x+name",
  }));
  schedulePlot(createCard(EVALUATION_SECTION, "Data split", `Split ${study.best.split}.`), "plot", traces, {
    barmode: "stack", xaxis: makeAxis("seconds of recording"), legend: { orientation: "h", y: 1, yanchor: "bottom", traceorder: "normal" },
    yaxis: makeCategoryAxis("", study.classes.map(({ label }) => label), { autorange: "reversed" }),
  });
}

function showClassPreviews(previews) {
  const description = "For each class, the start of one window (first channel) and the model input computed from that window.";
  const body = Object.assign(createCard(EVALUATION_SECTION, "Model inputs", description, true), { className: "plot-grid" });
  previews.filter((preview) => preview.waveform).forEach((preview, i) => {
    const line = { width: 1, color: CLASS_COLORS[i % CLASS_COLORS.length] };
    const makeTitle = (name) => ({ text: `${formatLabel(preview.label)}: ${name}`, font: { size: 13 }, x: 0.05, y: 0.97 });
    const margin = { l: 8, r: 8, t: 28, b: 8 };
    schedulePlot(body, `waveform ${i}`, [{ mode: "lines", y: preview.waveform, dx: 1000 / preview.rate, line }], {
      title: makeTitle("waveform"), margin, xaxis: makeAxis("ms"), yaxis: makeAxis(""),
    });
    const inputTrace = preview.input.length > 1
      ? { type: "heatmap", z: preview.input, zmid: 0, colorscale: "RdBu", showscale: false }
      : { mode: "lines", y: preview.input[0], line };
    schedulePlot(body, `input ${i}`, [inputTrace], {
      title: makeTitle(formatLabel(preview.features)), margin, xaxis: makeAxis("index"), yaxis: makeAxis(""),
    });
  });
}

function showTestEvaluation(study) {
  const evaluation = study.best?.diagnosis;
  if (!evaluation) return;
  showConfusionMatrix(evaluation);
  showRocCurves(evaluation);
  if (study.classes) showDataSplit(study);
  const scores = Object.entries(study.best.test).map(([name, value]) => [name.replaceAll("_", " "), formatValue(value)]);
  const recalls = evaluation.classes.map(({ label, recall }) => [`recall of ${label}`, formatPercent(recall)]);
  createCard(EVALUATION_SECTION, "Scores", "").replaceChildren(createDefinitionList([...scores, ...recalls]));
  showAccuracyTables(evaluation);
  if (study.classes) showClassPreviews(study.classes);
}
