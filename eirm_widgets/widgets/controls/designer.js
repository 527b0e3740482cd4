// The item designer's parts. The plot is this widget's sibling, and designer.css lays out both.

import { button, el, fill, fixed, flag, mount, numberBox, redraw, watch } from "../shared/dom.js";
import "../shared/base.css";
import "./designer.css";

const percent = (share) => (share == null ? "–" : `${fixed(100 * share, 0)}%`);
const interval = ({ lower, upper }, format) =>
  lower == null ? "" : `${format(lower)} to ${format(upper)}`;
const heading = (text, note) =>
  el(
    "div",
    { class: "eirm-design-title" },
    el("b", {}, text),
    el("span", { class: "eirm-muted" }, note),
  );
const table = (label, rows) => el("table", { "aria-label": label }, el("tbody", {}, rows));
const cell = (name, ...children) => el("td", { class: `eirm-design-${name}` }, children);

/** @returns {Control} */
function input({ kind, name, options, seen }, choose) {
  const attributes = { "aria-label": name, "data-key": name };
  if (kind === "menu") {
    const node = el("select", attributes, ...options.map((level) => new Option(level, level)));
    node.onchange = () => choose(node.value);
    return [node, (value) => (node.value = value)];
  }
  if (kind === "switch") {
    const node = el("input", { type: "checkbox", ...attributes });
    node.onchange = () => choose(Number(node.checked));
    return [node, (value) => (node.checked = Boolean(value))];
  }
  const title = seen && `The real items run from ${seen}`;
  const node = numberBox({ step: "any", title, ...attributes });
  let known;
  node.onchange = () => {
    if (node.value === "") node.value = known;
    else choose(node.valueAsNumber);
  };
  return [node, (value) => (node.value = known = value)];
}

/**
 * The controls are rebuilt only when more than their values change, so that a menu stays open.
 * @param {Model} model
 */
function fields(model, send) {
  const node = el("div", { class: "eirm-design-fields", role: "group", "aria-label": "New item" });
  let shape, shows;
  const build = (field, searching) => {
    const [control, show] = input(field, (value) => send("choose", { [field.name]: value }));
    const hold =
      searching &&
      "held" in field &&
      button("hold", () => send("hold", field.name), {
        "aria-label": `Hold ${field.name}`,
        "data-key": `hold ${field.name}`,
        title: "List only designs with this value",
      });
    const label = el(
      "label",
      {},
      field.kind === "switch" ? [control, field.name] : [field.name, control],
    );
    const update = ({ value, held }) => {
      show(value);
      if (hold) hold.ariaPressed = held;
    };
    return [el("span", {}, label, hold), update];
  };
  watch(model, ["fields", "search"], () => {
    const [all, searching] = [model.get("fields"), model.get("search").target != null];
    const wanted = JSON.stringify([searching, all.map(({ value, held, ...rest }) => rest)]);
    if (wanted !== shape) {
      const built = all.map((field) => build(field, searching));
      [shape, shows] = [wanted, built.map(([, show]) => show)];
      redraw(
        node,
        all.length > 0 && el("b", {}, "New item"),
        built.map(([part]) => part),
      );
    }
    for (const [at, field] of all.entries()) shows[at](field);
  });
  return node;
}

function steps({ steps, label }) {
  const note = steps[0].lower == null ? "no interval" : "with 95% prediction intervals";
  const rows = steps.map((step) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, steps.length > 1 ? `Step ${step.step}` : "Difficulty"),
      cell("number", el("b", {}, fixed(step.difficulty))),
      cell("range", interval(step, fixed)),
    ),
  );
  return [heading(`Predicted by the ${label}`, note), table("Predicted steps", rows)];
}

function shares({ shares }) {
  const bar = ({ category, share, lower, upper }) =>
    el(
      "div",
      {},
      el("i", { style: `width: ${100 * share}%; background: var(--eirm-series-${category % 7})` }),
      lower != null && el("u", { style: `left: ${100 * lower}%; right: ${100 - 100 * upper}%` }),
    );
  const rows = shares.map((row) =>
    el(
      "tr",
      {},
      el("th", { scope: "row", title: row.label }, row.label),
      cell("number", el("b", {}, percent(row.share))),
      cell("range", interval(row, percent)),
      cell("bar", bar(row)),
    ),
  );
  const title = "Expected share of each answer";
  return rows.length ? [heading(title), table(title, rows)] : [];
}

function link(text, title, onclick, key) {
  return el("th", { scope: "row" }, button(text, onclick, { class: null, title, "data-key": key }));
}

function similar({ similar, stepsAre }, send) {
  const rows = similar.map(({ item, text, differs, steps }) =>
    el(
      "tr",
      {},
      link(item, "Start from this item", () => send("copy", item), item),
      cell(
        "about",
        text && `${text} `,
        el("span", { class: "eirm-design-differs" }, `(${differs || "the same properties"})`),
      ),
      cell("number", steps.map((step) => fixed(step)).join(", ")),
    ),
  );
  const title = "Most similar real items";
  return rows.length ? [heading(title, `and their ${stepsAre} steps`), table(title, rows)] : [];
}

function matchRow(row, at, chosen, send) {
  const current = Object.entries(row.properties).every(([name, value]) => chosen[name] === value);
  const standing = row.extrapolation
    ? flag("extrapolation")
    : row.existing
      ? `${row.existing} real`
      : "new";
  return el(
    "tr",
    { "aria-current": current },
    link(row.name, row.name, () => send("choose", row.properties), `match ${at}`),
    cell("number", el("b", {}, fixed(row.difficulty))),
    cell("range", interval(row, fixed)),
    cell("standing", standing),
  );
}

/** @param {Model} model */
function search(model, send) {
  const target = numberBox({ step: 0.1, "aria-label": "Target difficulty" });
  target.onchange = () => send("target", target.value === "" ? null : target.valueAsNumber);
  const step = el("select", { "aria-label": "Step to aim at" });
  step.onchange = () => send("step", Number(step.value) || null);
  const box = el("input", { type: "checkbox", onchange: () => send("extrapolate", box.checked) });
  const beyond = el(
    "label",
    { title: "List designs unlike any real item too" },
    box,
    " Extrapolate",
  );
  const found = el("div", {});
  const title = el(
    "div",
    { class: "eirm-design-title" },
    el("b", {}, "Aim at a difficulty of"),
    target,
    step,
    beyond,
  );
  const node = el("div", { class: "eirm-design-search" }, title, found);
  watch(model, ["search", "fields", "result"], () => {
    const { top = 0, rows = [], notes = [], ...asked } = model.get("search");
    const chosen = Object.fromEntries(model.get("fields").map(({ name, value }) => [name, value]));
    node.hidden = !model.get("fields").length;
    if (document.activeElement !== target) target.value = asked.target ?? "";
    if (step.length !== top + 1) {
      const name = (at) => (at ? `for step ${at}` : "for the mean step");
      fill(
        step,
        Array.from({ length: top + 1 }, (_, at) => new Option(name(at), String(at))),
      );
    }
    step.value = asked.step ?? 0;
    box.checked = asked.extrapolate;
    beyond.hidden = asked.target == null;
    step.hidden = top < 2;
    const hint = asked.target == null && "Type a number of logits to list the nearest designs.";
    redraw(
      found,
      table(
        "Nearest designs",
        rows.map((row, at) => matchRow(row, at, chosen, send)),
      ),
      el("div", { class: "eirm-muted", role: "status" }, hint || notes.join(" ")),
    );
  });
  return node;
}

/** @type {Widget} */
export default {
  render({ model, el: host }) {
    const send = (op, value) => model.send({ op, value });
    const has = (control) => model.get("controls").includes(control);
    const warning = el("div", { class: "eirm-design-caution", role: "status" });
    const prediction = el("div", { class: "eirm-design-prediction", "aria-live": "polite" });
    const alike = el("div", { class: "eirm-design-similar" });
    const notes = el("div", { class: "eirm-design-notes eirm-muted" });
    const parts = [fields(model, send), warning, prediction, alike];
    mount(host, "eirm-designer-parts", parts, has("target") && search(model, send), notes);
    watch(model, ["result", "message"], () => {
      const result = model.get("result");
      const cautions = [model.get("message"), result?.warning].filter(Boolean);
      warning.textContent = cautions.map((text) => `⚠ ${text}`).join(" ");
      fill(prediction, result && [steps(result), has("shares") && shares(result)]);
      redraw(alike, result && has("similar") && similar(result, send));
      notes.textContent = result?.notes.join(" ") ?? "";
    });
  },
};
