// The page header and the Summary section: study status, best trial, scores, warnings and advice.

function createFigure(name, value, detail) {
  return createElement("div", { className: "figure" }, name, createElement("b", {}, value), detail && createNote(detail));
}

function createScoreFigures({ best, status }) {
  const figures = [];
  const isFraction = best.test && ["accuracy", "macro_f1"].includes(status.metric);
  const formatScore = isFraction ? (value) => formatPercent(Math.min(1, Math.max(0, value))) : formatValue;
  if (best.test) {
    const interval = best.diagnosis?.interval;
    const detail = interval && `95 % confidence interval ${interval.map(formatPercent).join(" to ")}, over recordings`;
    figures.push(createFigure("test accuracy", formatPercent(best.test.accuracy), detail));
    const baseline = best.diagnosis?.baseline?.test;
    if (baseline) figures.push(createFigure("untuned baseline", formatPercent(baseline.accuracy), "linear model, same test set"));
  }
  figures.push(createFigure(best.test ? `validation ${status.metric}` : status.metric, formatScore(best.value), `goal: ${status.goal}`));
  if (best.mean !== undefined) {
    const detail = best.interval && `95 % confidence interval ${best.interval.map(formatScore).join(" to ")}`;
    figures.push(createFigure("mean over new seeds", formatScore(best.mean), detail));
  }
  if (best.estimate !== undefined) {
    figures.push(createFigure("posterior mean", formatScore(best.estimate), "selected this trial, because the objective is noisy"));
  }
  return figures;
}

function getWarnings({ best, status }) {
  return [
    best.split && `Split ${best.split}.`,
    best.diagnosis?.baseline?.test?.accuracy > best.test?.accuracy && "The untuned baseline has a higher test accuracy than the selected trial.",
    best.times_tested > 1 && `The study was resumed after a test evaluation, so the test set has been used ${best.times_tested} times.`,
    !best.test && best.mean === undefined && best.estimate === undefined && status.complete > 1 &&
      "Each trial ran once, so the best value is optimistically biased if the objective is noisy. " +
      "Set confirm: true to repeat the top trials on new seeds.",
  ].filter(Boolean);
}

function createFailureTable(study) {
  const rows = study.failures.map((failure) => [failure.count, createTrialLink(failure.first), failure.message]);
  return createTable(["count", "first trial", "error"], rows);
}

function showHeader({ status }) {
  document.title = `${status.name} · lehr`;
  const states = ["complete", "pruned", "failed", "running", "interrupted"].filter((state) => status[state]);
  const statusFields = [
    status.state + (status.ending ? `: ${status.ending}` : ""),
    states.map((state) => `${status[state].toLocaleString("en")} ${state}`).join(", ") || "no trials",
    formatDuration(status.seconds),
  ];
  const header = reuseElement("header", document.querySelector("main"), () => createElement("header"));
  header.replaceChildren(createElement("h1", {}, status.name), createElement("p", { id: "status" }, statusFields.join(" · ")));
}

function showSummary(study) {
  const { status, best, advice } = study;
  const body = createCard("Summary", "", "", true);
  if (!best) {
    const reason = status.complete ? "Every complete trial violates a metric limit or is excluded." : "No trial has completed.";
    body.replaceChildren(createElement("p", {}, createElement("b", {}, reason)), study.failures.length ? createFailureTable(study) : "");
    return;
  }
  const heading = `Best ${study.isMultiObjective ? status.metric : "result"}${status.ending ? "" : " so far"}: `;
  body.replaceChildren(
    createElement("h3", {}, heading, createTrialLink(best.number)),
    createElement("div", { className: "figures" }, createScoreFigures(study)),
    createDefinitionList(Object.entries(best.params).map(([name, value]) => [name, formatValue(toCell(value))])),
    ...getWarnings(study).map(createNote),
    advice.length ? createElement("ul", { className: "advice" }, advice.map((text) => createElement("li", {}, text))) : "",
  );
}
