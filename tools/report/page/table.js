// The Trials section: a sortable, filterable table of the trials, and the dialog with the details of one trial.

const PAGE_SIZE = 25;
const tableState = { study: null, sortColumn: "value", isReversed: false, page: 0 };
const dialogPlot = createElement("div", { className: "plot" });

// Each test takes the difference between a cell and the operand, which is NaN for unequal non-numeric values.
const COMPARISON_TESTS = {
  "<": (difference) => difference < 0,
  "<=": (difference) => difference <= 0,
  ">": (difference) => difference > 0,
  ">=": (difference) => difference >= 0,
  "!=": (difference) => difference !== 0,
  "==": (difference) => difference === 0,
  "=": (difference) => difference === 0,
};

/** Returns a map from column name to cells. A name that collides gets the prefix "params." or "metrics.". */
function getTableColumns(study) {
  const { number, state, value, seconds, message } = study.columns;
  const columns = new Map(Object.entries({ number, state, value, seconds }));
  for (const [prefix, group] of [["params", study.params], ["metrics", study.metrics]]) {
    for (const [name, cells] of group) {
      const isObjective = prefix === "metrics" && (name === study.status.metric || (group.size === 1 && !study.isMultiObjective));
      if (!isObjective) columns.set(columns.has(name) || name === "message" ? `${prefix}.${name}` : name, cells);
    }
  }
  return columns.set("message", message.map((text) => text || null));
}

/** Returns the cells of the column that a filter names. Throws if the name is unknown, or is both a parameter and a built-in column. */
function findFilterColumn(name, columns, study) {
  if (columns.has(`params.${name}`)) throw new Error(`Ambiguous column: ${name}; write params.${name} or trial.${name}`);
  const [, prefix, unqualifiedName] = name.match(/^(params|metrics|trial)\.(.+)$/) ?? [];
  const group = prefix === "trial" ? new Map(Object.entries(study.columns)) : study[prefix];
  const cells = columns.get(name) ?? group?.get(unqualifiedName) ?? (name === study.status.metric ? study.columns.value : null);
  if (!cells) throw new Error(`Unknown column: ${name}`);
  return cells;
}

/** Returns `cell` minus the text `operand`. For a non-numeric cell, returns 0 if they are equal and NaN otherwise. */
function computeDifference(cell, operand) {
  if (typeof cell === "bigint" && /^-?\d+$/.test(operand)) return Number(cell - BigInt(operand));
  if (typeof cell === "number" || typeof cell === "bigint") return Number(cell) - Number(operand);
  return cell === operand || formatValue(cell) === operand ? 0 : NaN;
}

/** Parses terms such as `epochs > 5` or `pruned`, separated by commas or `and`, into a row predicate. Throws on an unknown column. */
function parseFilter(text, columns, study) {
  const predicates = text.split(/,\s|\sand\s/i).map((term) => term.trim()).filter(Boolean).map((term) => {
    const [, name, operator, rawOperand] = term.match(/^(.+?)\s*(<=|>=|!=|==|=|<|>)\s*(.*)$/) ?? [];
    if (!operator) {
      const substring = term.toLowerCase();
      const containsTerm = (cell) => typeof cell === "string" && cell.toLowerCase().includes(substring);
      const allColumns = [...columns.values()];
      return (row) => allColumns.some((cells) => containsTerm(cells[row]));
    }
    const cells = findFilterColumn(name, columns, study);
    const operand = rawOperand.replace(/^["']|["']$/g, "");
    return (row) => !operand || (cells[row] !== null && COMPARISON_TESTS[operator](computeDifference(cells[row], operand)));
  });
  return (row) => predicates.every((predicate) => predicate(row));
}

/** Null values and then empty cells sort last. When sorting by value, eligible trials precede the others. */
function makeRowComparator(study, cells) {
  const isByValue = tableState.sortColumn === "value";
  const sign = (tableState.isReversed ? -1 : 1) * (isByValue ? study.sign : 1);
  const getGroup = (row) => (cells[row] === null ? 2 : cells[row] === NULL_VALUE || (isByValue && !study.isEligible(row)) ? 1 : 0);
  const getKey = (row) => (Array.isArray(cells[row]) ? formatValue(cells[row]) : cells[row]);
  return (a, b) => getGroup(a) - getGroup(b) || sign * (getKey(a) < getKey(b) ? -1 : getKey(a) > getKey(b) ? 1 : 0);
}

function formatState({ columns }, row) {
  return columns.state[row] + (columns.breaks_limit[row] ? ", limit violated" : "") + (columns.set_aside[row] ? ", excluded" : "");
}

function renderTable() {
  const { study } = tableState;
  const [filterInput, pager, container] = ["filter", "pager", "container"].map((name) => elementCache.get(`table/${name}`));
  const columns = getTableColumns(study);
  let rows;
  try {
    rows = study.rows.filter(parseFilter(filterInput.value, columns, study));
  } catch (error) {
    pager.replaceChildren(error.message);
    return;
  }
  rows.sort(makeRowComparator(study, columns.get(tableState.sortColumn) ?? study.columns.number));
  tableState.page = Math.min(tableState.page, Math.max(0, Math.ceil(rows.length / PAGE_SIZE) - 1));
  const [start, end] = [tableState.page * PAGE_SIZE, Math.min(rows.length, (tableState.page + 1) * PAGE_SIZE)];
  const makeClickHandler = (stateChanges) => () => {
    Object.assign(tableState, stateChanges);
    renderTable();
  };
  pager.replaceChildren(
    `${Math.min(start + 1, end)} to ${end} of ${formatCount(rows.length, "trial")} `,
    start > 0 ? createLink("‹ previous", makeClickHandler({ page: tableState.page - 1 })) : "", " ",
    end < rows.length ? createLink("next ›", makeClickHandler({ page: tableState.page + 1 })) : "",
  );
  const createHeaderCell = (name) => {
    const isSortColumn = name === tableState.sortColumn;
    const arrow = isSortColumn ? (tableState.isReversed === (name === "value" && study.sign < 0) ? " ▲" : " ▼") : "";
    const onclick = makeClickHandler({ sortColumn: name, isReversed: isSortColumn && !tableState.isReversed, page: 0 });
    return createElement("th", {}, createLink(name + arrow, onclick));
  };
  const createRow = (row) => {
    const onclick = () => openTrial(study.columns.number[row]);
    const cells = [...columns].map(([name, column]) => createElement("td", {}, name === "state" ? formatState(study, row) : formatValue(column[row])));
    const className = row === study.bestRow ? "best" : "";
    return createElement("tr", { tabIndex: 0, className, onclick, onkeyup: (event) => event.key === "Enter" && onclick() }, cells);
  };
  const header = createElement("thead", {}, createElement("tr", {}, [...columns.keys()].map(createHeaderCell)));
  container.replaceChildren(createElement("table", { id: "trials" }, header, createElement("tbody", {}, rows.slice(start, end).map(createRow))));
}

function showTrials(study) {
  tableState.study = study;
  if (!study.rows.length) return;
  const description = `Click a column header to sort, or a row to open its trial.${formatSampleNote(study.rows.length, study.trialCount)}`;
  const body = createCard("Trials", "", description, true);
  const oninput = () => {
    tableState.page = 0;
    renderTable();
  };
  const placeholder = "Filter, for example: complete, seconds < 10";
  reuseElement("table/filter", body, () => createElement("input", { type: "search", ariaLabel: "Filter", placeholder, oninput }));
  reuseElement("table/pager", body, () => createElement("span", { id: "pager" }));
  reuseElement("table/container", body, () => createElement("div", { className: "scroll" }));
  renderTable();
}

function openTrial(number) {
  const { study } = tableState;
  const row = study.findRow(number);
  if (row < 0) return;
  const { columns } = study;
  const formatEntries = (group, format) => [...group].map(([name, cells]) => [name, cells[row] === null ? null : format(cells[row])]);
  const details = study.details.get(number);
  const dialog = document.querySelector("dialog");
  dialog.replaceChildren(
    createElement("button", { onclick: () => dialog.close() }, "Close"),
    createElement("h3", {}, `Trial ${number}: ${formatState(study, row)}`),
    createDefinitionList([
      ["message", columns.message[row]],
      ["exclusion reason", columns.set_aside[row]],
      ["duration", formatDuration(columns.seconds[row])],
      ["seed", columns.seed[row]],
      ["parent", columns.parent[row] === null ? null : createTrialLink(columns.parent[row])],
      ["accepted", columns.accepted[row] === null ? null : columns.accepted[row] ? "yes" : "no"],
    ]),
    createElement("h3", {}, "Parameters"), createDefinitionList(formatEntries(study.params, formatExact)),
    createElement("h3", {}, "Metrics"), createDefinitionList(formatEntries(study.metrics, formatValue)),
    Object.assign(dialogPlot, { hidden: !(details?.steps.length > 1) }),
    details?.log ? createElement("pre", {}, details.log) : "",
    details ? "" : createNote(`The report contains learning curves and logs for a sample of trials only. For this trial, run: lehr show DIR ${number}`),
  );
  if (!dialog.open) dialog.showModal();
  if (dialogPlot.hidden) return;
  const layout = makeLayout({ xaxis: makeAxis("step"), yaxis: makeAxis(study.status.metric) });
  Plotly.react(dialogPlot, [{ x: details.steps, y: details.values }], layout, PLOT_OPTIONS);
}
