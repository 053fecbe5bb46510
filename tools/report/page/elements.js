// DOM construction and value formatting. Strings are inserted as text nodes, never parsed as HTML.

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

const createNote = (text) => createElement("p", { className: "note" }, text);
const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const formatPercent = (fraction) => `${(100 * fraction).toFixed(1)} %`;

/** The cell of a parameter whose value is null. A null cell denotes an inactive parameter or a missing metric. */
const NULL_VALUE = Object.freeze({});
const toCell = (value) => value ?? NULL_VALUE;

/** Like JSON.stringify(), which throws on a BigInt. */
function formatJson(value) {
  if (value === null || value === NULL_VALUE) return "null";
  if (Array.isArray(value)) return `[${value.map(formatJson)}]`;
  if (typeof value === "object") return `{${Object.entries(value).map(([key, item]) => `${formatJson(key)}:${formatJson(item)}`)}}`;
  return typeof value === "string" ? JSON.stringify(value) : String(value);
}

/** A string is quoted only if it would otherwise look like an inactive parameter or like null. */
const formatExact = (value) => (typeof value === "string" && !["", "null"].includes(value) ? value : formatJson(value));

/** Formats a parameter or metric value. Non-integer numbers are rounded to 5 significant digits. */
function formatValue(value) {
  if (value === null || value === undefined) return "";
  if (Array.isArray(value)) return `[${value.map(toCell).map(formatValue).join(", ")}]`;
  if (typeof value !== "number" || Number.isSafeInteger(value)) return formatExact(value);
  const rounded = Number(value.toPrecision(5));
  return Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e7 ? rounded.toExponential() : String(rounded);
}

function formatDuration(seconds) {
  if (seconds < 100) return `${Number(seconds.toPrecision(2))} s`;
  return seconds < 6000 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** Returns a <dl> of the [key, value] entries, without those whose value is missing or empty. */
function createDefinitionList(entries) {
  const nonEmpty = entries.filter(([, value]) => value !== null && value !== undefined && value !== "");
  const items = nonEmpty.flatMap(([key, value]) => [createElement("dt", {}, key), createElement("dd", {}, value)]);
  return createElement("dl", { className: nonEmpty.length > 10 ? "two-columns" : "" }, items);
}

function createTable(header, rows) {
  const createRow = (tag, cells) => createElement("tr", {}, cells.map((cell) => createElement(tag, {}, cell)));
  const table = createElement("table", { className: "wrap" }, createRow("th", header), rows.map((row) => createRow("td", row)));
  return createElement("div", { className: "scroll" }, table);
}

const createLink = (text, onclick) => createElement("button", { className: "link", onclick }, text);
const createTrialLink = (number) => createLink(`trial ${number}`, () => openTrial(number));

// Sections and cards are cached by ID, so that a live page keeps its zoom and scroll position.
const elementCache = new Map();
const visibleIds = new Set();

/** Returns the cached element `id` and marks it visible. On first use, `create` builds it and it is added to `parent`. */
function reuseElement(id, parent, create) {
  if (!elementCache.has(id)) elementCache.set(id, create());
  const element = elementCache.get(id);
  if (!visibleIds.has(id)) {
    const siblings = [...parent.children];
    const previous = siblings.findLast((child) => visibleIds.has(child.dataset.id) || !child.dataset.id);
    if (element.parentNode !== parent) (previous ? previous.after(element) : parent.prepend(element));
  }
  element.dataset.id = id;
  element.hidden = false;
  visibleIds.add(id);
  return element;
}

/** Creates or reuses a section, and returns the container of its cards. */
function createSection(title) {
  const create = () => createElement("section", {}, createElement("h2", {}, title), createElement("div", { className: "cards" }));
  return reuseElement(title, document.querySelector("main"), create).lastChild;
}

/** Creates or reuses a card, and returns its body. */
function createCard(sectionTitle, title, description, isWide = false) {
  const className = isWide ? "card wide" : "card";
  const create = () => createElement("div", { className }, createElement("h3", {}, title), createNote(""), createElement("div"));
  const card = reuseElement(`${sectionTitle}/${title}`, createSection(sectionTitle), create);
  card.children[1].textContent = description;
  return card.lastChild;
}

/** Calls `render`, then hides every cached element that it did not request. */
function rebuildPage(render) {
  visibleIds.clear();
  render();
  for (const [id, element] of elementCache) element.hidden = !visibleIds.has(id);
}
