"use strict";

const { axes, cells, findings, shared } = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const NEEDS_A_LOOK = ["failed", "flaky", "unexpected", "error"];

// Axes are named by their position in `axes`, and cells by theirs in `cells`.
const across = axes.length > 1 ? Math.max(axes.indexOf("cuda"), 0) : -1;
const view = {
  rows: [...axes.keys()].filter((axis) => axis !== across),
  columns: across < 0 ? [] : [across],
  finding: null,
  open: null,
};
let buttons = []; // the grid's, by row and column, with null where there is no cell

// Strings become text nodes. Nothing in this file turns a string into markup.
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  for (const child of children.flat(2)) made.append(child);
  return made;
}

const prose = (spans) => spans.map(([text, isCode]) => (isCode ? element("code", {}, text) : text));
const axisTitle = (axis) => (axes[axis] === "cuda" ? "CUDA" : axes[axis]);
const valueTitle = (value) => (shared[value] === null ? "(none)" : shared[value] || '""');
const mixOf = (cell, chosen) => chosen.map((axis) => cell.values[axis]);

// The grid

// Values keep the order in which the recipe gave them.
const orders = axes.map((_, axis) => {
  const values = [...new Set(cells.map((cell) => cell.values[axis]))];
  return new Map(values.map((value, rank) => [value, rank]));
});

function mixesOf(shown, chosen) {
  const mixes = new Map(shown.map((at) => mixOf(cells[at], chosen)).map((m) => [m.join(), m]));
  return [...mixes.values()].sort((one, other) => {
    const depth = one.findIndex((value, at) => value !== other[at]);
    return orders[chosen[depth]].get(one[depth]) - orders[chosen[depth]].get(other[depth]);
  });
}

// How many mixes, from this one on, a heading at this depth covers. 0 if an earlier one covers it.
function span(mixes, at, depth) {
  const agrees = (mix) => mix?.slice(0, depth + 1).every((value, d) => value === mixes[at][d]);
  if (agrees(mixes[at - 1])) return 0;
  let count = 1;
  while (agrees(mixes[at + count])) count += 1;
  return count;
}

function heading(text, attributes) {
  return element("th", { title: text, ...attributes }, text);
}

function tableHead(columns) {
  const depths = view.columns.length ? [...view.columns.keys()] : [0];
  const lines = depths.map((depth) => {
    const isLast = depth === depths.length - 1;
    const corner = view.rows.map((axis, at) =>
      isLast
        ? heading(axisTitle(axis), { class: "axis", scope: "col", "data-depth": at })
        : element("td", { "data-depth": at }),
    );
    const titles = columns.flatMap((mix, at) => {
      if (!mix.length) return heading("result", { scope: "col" });
      const colspan = span(columns, at, depth);
      const text = `${axisTitle(view.columns[depth])} ${valueTitle(mix[depth])}`;
      return colspan ? heading(text, { scope: "col", colspan }) : [];
    });
    return element("tr", {}, corner, titles);
  });
  return element("thead", {}, lines);
}

function cellButton(at) {
  const { standing, verdict } = shared[cells[at].result];
  const attributes = { type: "button", class: `badge ${standing}`, tabindex: -1, "data-cell": at };
  return element("button", { ...attributes, title: cells[at].id }, verdict);
}

function shownCells() {
  const chosen = view.finding === null ? [...cells.keys()] : findings[view.finding];
  if (!byId("surprises").checked) return chosen;
  return chosen.filter((at) => NEEDS_A_LOOK.includes(shared[cells[at].result].standing));
}

function drawGrid() {
  const shown = shownCells();
  const [rows, columns] = [mixesOf(shown, view.rows), mixesOf(shown, view.columns)];
  const order = [...view.rows, ...view.columns];
  const placed = new Map(shown.map((at) => [mixOf(cells[at], order).join(), cellButton(at)]));
  buttons = rows.map((row) => columns.map((mix) => placed.get([...row, ...mix].join()) ?? null));
  const lines = rows.map((mix, at) => {
    const labels = mix.flatMap((value, depth) => {
      const rowspan = span(rows, at, depth);
      return rowspan ? heading(valueTitle(value), { scope: "row", rowspan, "data-depth": depth }) : [];
    });
    const startsGroup = labels.length > 1 && labels.length === mix.length;
    const results = buttons[at].map((button) => element("td", {}, button ?? ""));
    return element("tr", startsGroup ? { class: "first" } : {}, labels, results);
  });
  byId("grid").replaceChildren(
    shown.length
      ? element("table", {}, tableHead(columns), element("tbody", {}, lines))
      : element("p", { class: "quiet" }, "No cell is of this kind."),
  );
  markOpenCell();
  pinRowHeadings();
}

// They stay in sight while a wide grid scrolls, unless they would hide most of it.
function pinRowHeadings() {
  const grid = byId("grid");
  const lefts = [0];
  for (const each of grid.querySelectorAll("th.axis")) {
    lefts.push(lefts.at(-1) + each.getBoundingClientRect().width);
  }
  const fits = lefts.at(-1) < grid.clientWidth / 2;
  grid.classList.toggle("pinned", fits);
  grid.style.scrollPaddingLeft = `${fits ? lefts.at(-1) : 0}px`;
  for (const each of grid.querySelectorAll("[data-depth]")) {
    each.style.left = `${lefts[each.dataset.depth]}px`;
  }
}

const buttonOf = (at) => byId("grid").querySelector(`[data-cell="${at}"]`);

// The grid is one stop for the Tab key, however many cells it has.
function makeTabStop(button) {
  byId("grid").querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
  button?.setAttribute("tabindex", 0);
}

function markOpenCell() {
  byId("grid").querySelector("[aria-current]")?.removeAttribute("aria-current");
  buttonOf(view.open)?.setAttribute("aria-current", "true");
  makeTabStop(buttonOf(view.open) ?? buttons.flat().find(Boolean));
}

function moveInGrid(event) {
  const moves = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
  let row = buttons.findIndex((line) => line.includes(event.target));
  if (row < 0 || !moves[event.key] || event.altKey) return;
  event.preventDefault();
  let column = buttons[row].indexOf(event.target);
  do {
    row += moves[event.key][0];
    column += moves[event.key][1];
  } while (buttons[row]?.[column] === null);
  buttons[row]?.[column]?.focus();
}

function drawAxes() {
  for (const [side, other, title] of [["rows", "columns", "Rows"], ["columns", "rows", "Columns"]]) {
    const chips = view[side].map((axis) => {
      const attributes = { type: "button", title: `Move to the ${other}`, "data-axis": axis };
      const chip = element("button", attributes, axisTitle(axis));
      chip.addEventListener("click", () => {
        view[side] = view[side].filter((each) => each !== axis);
        view[other].push(axis);
        drawAxes();
        byId(other).lastChild.focus();
      });
      return chip;
    });
    byId(side).replaceChildren(element("span", {}, title), ...chips);
  }
  drawGrid();
}

// The open cell

function logView(log) {
  if (log === null) return element("div", { class: "log" }, element("i", {}, "The log is missing."));
  const lines = log.lines ? [] : [element("i", {}, "The log is empty.")];
  let number = 1;
  for (const { first, text } of log.passages) {
    const gap = `${first - number} of ${log.lines} lines left out`;
    if (first > number) lines.push(element("div", { class: "gap" }, gap));
    number = first;
    for (const line of text.split("\n")) {
      const tag = log.evidence.includes(number) ? "mark" : "div";
      lines.push(element(tag, { "data-line": number++ }, line));
    }
  }
  return element("div", { class: "log", tabindex: 0, role: "group", "aria-label": "Log" }, lines);
}

function stepView(step) {
  const remarks = [step.status, step.remarks].filter(Boolean).join(", ");
  const line = [element("b", {}, step.name), element("span", { class: "quiet" }, remarks)];
  if (step.log === null) return element("div", { class: `step ${step.status}` }, line);
  const files = [step.file, ...step.artifacts].map((text) => element("p", { class: "quiet" }, text));
  const summary = element("summary", { class: step.status }, line);
  const open = step.status === "failed" ? { open: "" } : {};
  return element("details", open, summary, logView(shared[step.log]), files);
}

function detailView(cell) {
  const { standing, verdict, fields, evidence } = shared[cell.result];
  const part = (title, content) => (content.length ? [element("h3", {}, title), ...content] : []);
  const paragraphs = (number) => shared[number].map((spans) => element("p", {}, prose(spans)));
  const close = element("button", { type: "button" }, "Close");
  close.addEventListener("click", closeCell);
  const terms = fields.map(([name, text]) => [element("dt", {}, name), element("dd", {}, prose(text))]);
  const attempts = cell.attempts.flatMap((steps, at) => {
    const title = cell.attempts.length > 1 ? `Steps of attempt ${at + 1}` : "Steps";
    return part(title, steps.map((step) => stepView(shared[step])));
  });
  return [
    element("div", {}, element("span", { class: `badge ${standing}` }, verdict), close),
    element("h2", {}, cell.id),
    element("dl", {}, terms),
    ...part("Evidence", evidence.length ? [element("pre", {}, evidence.join("\n"))] : []),
    ...attempts,
    ...part("Predicted, not run", paragraphs(cell.predictions)),
    ...part("Rerun", [element("pre", { class: "rerun" }, cell.rerun)]),
    ...part("Built from", paragraphs(cell.builtFrom)),
    ...part("Toolchain", paragraphs(cell.toolchain)),
  ];
}

function showCell(at) {
  const detail = byId("detail");
  view.open = at;
  detail.hidden = at === null;
  detail.replaceChildren(...(at === null ? [] : detailView(cells[at])));
  detail.scrollTop = 0;
  for (const log of detail.querySelectorAll("details[open] .log")) {
    const evidence = log.querySelector("mark");
    log.scrollTop = evidence ? evidence.offsetTop - log.clientHeight / 3 : log.scrollHeight;
  }
  markOpenCell();
  pinRowHeadings();
}

// The address names the open cell, so that a link can lead to it.
const linkTo = (at) => `#cell=${encodeURIComponent(cells[at].id)}`;

function openCell(at) {
  showCell(at);
  byId("detail").focus({ preventScroll: true });
  history.replaceState(null, "", linkTo(at));
}

function closeCell() {
  const button = buttonOf(view.open);
  showCell(null);
  button?.focus();
  history.replaceState(null, "", "#");
}

function followLink() {
  const id = new URLSearchParams(location.hash.slice(1)).get("cell");
  const at = cells.findIndex((cell) => cell.id === id);
  showCell(at < 0 ? null : at);
}

// The controls

function chooseFinding(number) {
  view.finding = view.finding === number ? null : number;
  for (const button of document.querySelectorAll("[data-finding]")) {
    button.setAttribute("aria-pressed", Number(button.dataset.finding) === view.finding);
  }
  drawGrid();
}

function switchTheme() {
  const root = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? preferred) === "dark" ? "light" : "dark";
}

for (const button of document.querySelectorAll("[data-finding]")) {
  button.hidden = false;
  button.addEventListener("click", () => chooseFinding(Number(button.dataset.finding)));
}
for (const id of ["skip", "theme", "controls", "hint"]) byId(id).hidden = false;
byId("skip").addEventListener("click", () => byId("grid").querySelector('[tabindex="0"]')?.focus());
byId("theme").addEventListener("click", switchTheme);
byId("surprises").addEventListener("change", drawGrid);
byId("swap").addEventListener("click", () => {
  [view.rows, view.columns] = [view.columns, view.rows];
  drawAxes();
});
byId("grid").addEventListener("keydown", moveInGrid);
byId("grid").addEventListener("focusin", ({ target }) => target.dataset.cell && makeTabStop(target));
byId("grid").addEventListener("click", ({ target }) => {
  if (target.dataset.cell) openCell(Number(target.dataset.cell));
});
addEventListener("keydown", ({ key }) => key === "Escape" && view.open !== null && closeCell());
addEventListener("resize", pinRowHeadings);
addEventListener("hashchange", followLink);
drawAxes();
followLink();
