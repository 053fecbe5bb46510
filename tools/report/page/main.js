// Entry point: renders the study data that is embedded in the page, or polls `lehr serve` for it.

/** Parses an integer beyond 2^53, which a Number would round, as a BigInt. */
function parseReportData(text) {
  const reviveInteger = (key, value, context) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source) ? BigInt(context.source) : value;
  // A reviver slows parsing severalfold.
  return JSON.parse(text, /[[,:]-?\d{16,}[,\]}]/.test(text) ? reviveInteger : undefined);
}

/** Adds lookup tables and row samples to the report data. A row is the index of a trial in the column arrays. */
function makeStudyModel(data) {
  const columns = data.trials.own;
  const rows = [...columns.number.keys()];
  const rowByNumber = new Map(columns.number.map((number, row) => [number, row]));
  const findRow = (number) => rowByNumber.get(number) ?? -1;
  const bestRow = findRow(data.best?.number);
  const scoredRows = rows.filter((row) => columns.value[row] !== null && !columns.set_aside[row]);
  const improvingTrials = new Set(data.improvements.slice(-200).map(([number]) => number));
  const plottedRows = sampleItems(scoredRows, MAX_POINTS, (row) => row === bestRow || improvingTrials.has(columns.number[row]));
  const trialCount = data.status.trials + data.status.running + data.status.interrupted;
  const study = {
    ...data, columns, rows, findRow, bestRow, plottedRows, trialCount,
    scoredCount: rows.length < trialCount ? trialCount : scoredRows.length,
    sliceRows: sampleItems(plottedRows, MAX_POINTS / 4, (row) => row === bestRow),
    isMultiObjective: data.objectives.length > 1,
    sign: data.status.goal === "minimize" ? 1 : -1,
    params: new Map(data.parameters.map(({ name }) => [name, data.trials.params[name].map((cell) => (cell?.null === true ? NULL_VALUE : cell))])),
    metrics: new Map(Object.entries(data.trials.metrics)),
    details: new Map(data.details.map((details) => [details.number, { ...details, steps: details.steps.map(Number) }])),
    getPlottedRows: (state) => plottedRows.filter((row) => columns.state[row] === state),
    isEligible: (row) => columns.state[row] === "complete" && !columns.breaks_limit[row] && !columns.set_aside[row],
    // Plotly mutates its layout, so plots cannot share an axis object.
    makeValueAxis: () => makeValueAxis(study, plottedRows.map((row) => columns.value[row])),
  };
  return study;
}

function showStudy(study) {
  const sections = [showHeader, showParetoFront, showSummary, showTestEvaluation, showSearch, showParameters, showTrials];
  rebuildPage(() => sections.forEach((showSection) => showSection(study)));
}

async function pollServer(etag = "") {
  const startTime = performance.now();
  try {
    const response = await fetch("data", { headers: { "If-None-Match": etag } });
    if (response.status === 200) {
      etag = response.headers.get("ETag");
      showStudy(makeStudyModel(parseReportData(await response.text())));
    } else if (response.status !== 304) {
      throw new Error(await response.text());
    }
  } catch (error) {
    etag = "";
    document.querySelector("#status")?.replaceChildren(`Live update failed: ${error.message}`);
  }
  const pollWhenIdle = () => (document.hidden || pendingPlots.size ? setTimeout(pollWhenIdle, 500) : pollServer(etag));
  // The interval grows with the duration of a refresh, so that polling does not slow the study.
  setTimeout(pollWhenIdle, Math.max(1500, 10 * (performance.now() - startTime)));
}

const embeddedData = parseReportData(document.querySelector("#data").textContent);
if (embeddedData) showStudy(makeStudyModel(embeddedData));
else pollServer();
