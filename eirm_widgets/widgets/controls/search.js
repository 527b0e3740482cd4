// What each change of one cell or one term would gain: as marks on the grid, and as lists.

import { button, el, fill, fixed, flag, pValue, region, watch } from "../shared/dom.js";
import "./search.css";

const RANKS = "①②③④⑤";
const TIED = "The data cannot tell this change from another in the same item";
const KEY = "A gain is a fall in deviance, drawn as a bar under its cell.";

function readChanges(search) {
  return (search?.changes ?? []).map(([item, name, value, gain, ...flags], at) => {
    const [exact, suspect, tied] = flags.map(Boolean);
    const listed = search.listed[at];
    return { item, name, value, gain, exact, suspect, tied, ...listed, rank: listed && at + 1 };
  });
}

// Gains are drawn against what chance can gain, so that a sound Q-matrix stays pale.
function fullScale(search) {
  return Math.max(search.threshold, search.changes[0][3] ?? 0, 1);
}

function changeInWords({ value, gain, exact, suspect, tied }) {
  if (gain == null) return `As ${value}: not identified`;
  const size = `${exact ? "" : "about "}${fixed(Math.abs(gain), 1)}`;
  const remarks = `${suspect ? ", suspect" : ""}${tied ? ", tied within this item" : ""}`;
  return `As ${value}: deviance ${gain > 0 ? "falls" : "rises"} by ${size}${remarks}`;
}

function shadeCell(cell, changes, scale) {
  const [best] = changes ?? [];
  const title = changes?.map(changeInWords).join(". ") ?? "";
  const share = best?.gain > 0 ? (best.gain / scale).toFixed(2) : "";
  const broken = changes?.some(({ gain }) => gain == null);
  const mark = `${best?.rank ? RANKS[best.rank - 1] : ""}${broken ? "⊘" : ""}`;
  const look = title + share + mark;
  if ((cell.shade ?? "") === look) return false;
  cell.shade = look;
  cell.title = title;
  cell.style.setProperty("--eirm-gain", share);
  cell.toggleAttribute("data-suspect", Boolean(best?.suspect));
  if (mark) cell.dataset.mark = mark;
  else delete cell.dataset.mark;
  return true;
}

function shadeGrid(grid, search) {
  const byCell = Map.groupBy(readChanges(search), ({ item, name }) => JSON.stringify([item, name]));
  const scale = byCell.size && fullScale(search);
  const items = grid.model.get("items");
  for (const [c, { name }] of grid.model.get("columns").entries()) {
    for (const [r, cell] of grid.body[c].entries()) {
      const changes = byCell.get(JSON.stringify([items[r].name, name]));
      if (shadeCell(cell, changes, scale)) grid.describe(cell);
    }
  }
}

function searchTable(label, headings, rows) {
  const head = headings.map((text) => el("th", { scope: "col" }, text));
  const cells = ([name, ...rest]) => [
    el("th", { scope: "row" }, name),
    rest.map((content) => el("td", {}, content)),
  ];
  return el(
    "table",
    { "aria-label": label },
    el("thead", {}, el("tr", {}, head)),
    el("tbody", {}, ...rows.map((row) => el("tr", {}, cells(row)))),
  );
}

function cellList(search, apply, select) {
  if (search.problem) return el("p", {}, search.problem);
  const percent = (gain) => `${(100 * gain) / fullScale(search)}%`;
  const bar = (gain) =>
    el(
      "span",
      { class: "eirm-gain-bar", "aria-hidden": true },
      el("i", { style: `width: ${percent(gain)}` }),
      el("b", { style: `left: ${percent(search.threshold)}` }),
    );
  const listed = readChanges(search).slice(0, search.listed.length);
  const rows = listed.map(({ item, name, old, value, gain, exact, suspect, tied, p, rank }) => {
    const label = `${item} · ${name}: ${old} → ${value}`;
    return [
      button(`${RANKS[rank - 1]} ${label}`, () => select(item), { class: null, title: label }),
      `${exact ? "" : "≈"}${fixed(gain, 1)}`,
      bar(gain),
      pValue(p),
      [suspect && flag("suspect"), tied && el("span", { title: TIED }, " tied")],
      apply("cells", label, { op: "set_cell", item, name, value }),
    ];
  });
  // The note on such changes comes first.
  const broken = search.changes.at(-1)[3] == null;
  const reference =
    `If the Q-matrix is right, the best change typically gains ${fixed(search.typical, 1)}, ` +
    `and more than ${fixed(search.threshold, 1)} (dashed) at most 1 time in 20.`;
  return [
    el("p", {}, el("b", { role: "status" }, search.verdict), " ", reference),
    rows.length > 0 &&
      searchTable("Best changes", ["Change a cell", "Gain", "", "p", "", ""], rows),
    el(
      "p",
      { class: "eirm-muted" },
      [KEY, broken && "⊘", ...search.notes].filter(Boolean).join(" "),
    ),
  ];
}

function termList(search, apply) {
  if (search.problem || !search.rows.length) return null;
  const rows = search.rows.map(({ add, factors, gain, df, p }) => {
    const label = `${add ? "Add" : "Drop"} ${factors.join(" × ")}`;
    const action =
      factors.length > 1
        ? apply("interactions", label, { op: "set_term", factors, used: add })
        : apply("terms", label, { op: "use_property", name: factors[0], used: add });
    return [el("span", { title: label }, label), fixed(gain, 1), df, pValue(p), action];
  });
  const note =
    "Each p allows for what the properties leave unexplained, " +
    `and an addition's also for the ${search.additions} that were tried.`;
  return [
    searchTable("Changes of a term", ["Change a term", "Gain", "df", "p", ""], rows),
    el("p", { class: "eirm-muted" }, note),
  ];
}

/** @param {Model} model */
export function searchPanel(model, has, grid) {
  const node = region("eirm-search", "Search for wrong cells");
  const select = (item) => model.send({ op: "select", item });
  watch(model, ["shading", "cell_search", "term_search", "searching"], () => {
    const searching = model.get("searching");
    const hadFocus = node.contains(document.activeElement);
    const scrolled = node.scrollTop;
    node.hidden = !model.get("shading");
    grid.node.classList.toggle("eirm-shaded", model.get("shading"));
    grid.node.classList.toggle("eirm-searching", searching.includes("cells"));
    // The last outcome stays, dimmed, so that nothing jumps while the next is worked out.
    const part = (name, search, list) => {
      const old = searching.includes(name);
      const apply = (control, label, request) =>
        has(control) &&
        button("Apply", () => model.send(request), {
          "aria-label": `Apply: ${label}`,
          disabled: old,
        });
      const content = search ? list(search, apply, select) : el("p", {}, `Trying ${name}…`);
      return el("div", { class: old ? "eirm-stale" : null, "aria-busy": old }, content);
    };
    fill(
      node,
      part("cells", model.get("cell_search"), cellList),
      part("terms", model.get("term_search"), termList),
    );
    node.scrollTop = scrolled;
    if (hadFocus) node.focus({ preventScroll: true });
  });
  watch(model, ["cell_search", "items", "columns"], () =>
    // After the grid has been drawn, whichever trait came first.
    queueMicrotask(() => shadeGrid(grid, model.get("cell_search"))),
  );
  return node;
}
