// What the fit makes of the Q-matrix: its effects, and its design matrix.

import { convergence, el, fill, fixed, flag, patch } from "../shared/dom.js";
import "./effects.css";

function effectName({ term, level, step, perUnit }, byStep) {
  const detail = [level.replaceAll(":", " × "), perUnit && "per unit", !byStep && step];
  return [term.replaceAll(":", " × "), detail.filter(Boolean).join(", ")];
}

// The interval as a bar, on a scale that all effects share and that includes zero.
function intervalBar(effect, low, high) {
  const percent = (length) => `${(100 * length) / (high - low || 1)}%`;
  const mark = (name, from, to = from) =>
    from == null || to == null
      ? el("i", { hidden: true })
      : el("i", {
          class: `eirm-${name}`,
          style: `left: ${percent(from - low)}; width: ${percent(to - from)}`,
        });
  return el(
    "span",
    { class: "eirm-bar", "aria-hidden": true },
    mark("zero", 0),
    mark("wider", effect.otherLower, effect.otherUpper),
    mark("span", effect.lower, effect.upper),
    mark("was", effect.baseline),
    mark("point", effect.estimate),
  );
}

// It arrives later than the rest, so its place is kept.
function otherInterval({ otherLower, otherUpper }) {
  return el(
    "span",
    { class: "eirm-interval eirm-other-items", title: "For other items like these" },
    otherLower == null ? "(…)" : `(${fixed(otherLower)}, ${fixed(otherUpper)})`,
  );
}

function effectCell(effect, low, high, otherItems) {
  if (!effect) return el("td");
  if (effect.estimate == null) return el("td", { class: "eirm-muted" }, "no finite estimate");
  return el(
    "td",
    { title: effect.baseline == null ? null : `Baseline: ${fixed(effect.baseline)}` },
    el(
      "div",
      {},
      el("b", {}, fixed(effect.estimate)),
      el("span", { class: "eirm-interval" }, `[${fixed(effect.lower)}, ${fixed(effect.upper)}]`),
      otherItems && otherInterval(effect),
      intervalBar(effect, low, high),
    ),
  );
}

function roleLine({ title, values, more }, stale) {
  const parts = values.map(({ name, estimate, baseline }) =>
    el(
      "span",
      {},
      `${name} `,
      el("b", {}, fixed(estimate)),
      baseline != null && el("span", { class: "eirm-muted" }, ` (baseline ${fixed(baseline)})`),
    ),
  );
  return el(
    "div",
    { class: `eirm-role-estimates${stale ? " eirm-stale" : ""}` },
    el("b", {}, title),
    parts,
    more > 0 && `and ${more} more`,
  );
}

export function drawEffects(node, effects, stale) {
  const { rows, note, byStep, otherItems } = effects;
  const roles = effects.roles.map((line) => roleLine(line, stale));
  const steps = byStep ? [...new Set(rows.map(({ step }) => step))].sort((a, b) => a - b) : [];
  node.classList.toggle("eirm-tall", steps.length > 2 && otherItems);
  if (note) return patch(node, roles, el("p", { class: "eirm-muted" }, note));
  const ends = rows.flatMap((row) =>
    [row.lower, row.upper, row.otherLower, row.otherUpper, row.baseline].map((end) => end ?? 0),
  );
  const [low, high] = [Math.min(0, ...ends), Math.max(0, ...ends)];
  const groups = Map.groupBy(rows, (effect) => JSON.stringify(effectName(effect, byStep)));
  const lines = [...groups.values()].map((group) => {
    const [term, detail] = effectName(group[0], byStep);
    const cells = byStep ? steps.map((step) => group.find((e) => e.step === step)) : group;
    return el(
      "tr",
      {},
      el("th", { scope: "row", title: `${term} ${detail}` }, term, " ", el("b", {}, detail)),
      cells.map((effect) => effectCell(effect, low, high, otherItems)),
    );
  });
  const headings = steps.map((step) => el("th", { scope: "col" }, `Step ${step}`));
  const head = steps.length > 1 && el("thead", {}, el("tr", {}, el("td"), headings));
  const half = steps.length < 2 && lines.length > 6 ? Math.ceil(lines.length / 2) : lines.length;
  const look = steps.length > 2 ? "eirm-many-steps" : steps.length > 1 && "eirm-two-steps";
  const tables = [lines.slice(0, half), lines.slice(half)]
    .filter((part) => part.length)
    .map((part) => el("table", { class: look }, head, el("tbody", {}, part)));
  const pinned = rows.some(({ baseline }) => baseline != null);
  const intervals = otherItems ? "[95% for these items] (for others like them)" : "[95% interval]";
  const legend = `logits ${intervals}, larger is harder${pinned ? "; ◇ baseline" : ""}`;
  const classes = [
    "eirm-effect-tables",
    tables.length > 1 && "eirm-halves",
    otherItems && "eirm-two-intervals",
    stale && "eirm-stale",
  ];
  const warning = stale ? flag("out of date") : convergence(effects);
  patch(
    node,
    roles,
    el(
      "div",
      { class: "eirm-heading" },
      el("b", {}, `${effects.model} effects`),
      warning ?? el("span", { class: "eirm-muted" }, legend),
    ),
    el("div", { class: classes.filter(Boolean).join(" ") }, tables),
  );
}

export function drawDesign(node, design, stale) {
  const heading = (name) => el("th", { scope: "col" }, name);
  const weight = (value) =>
    el("td", { class: value ? "eirm-on" : "eirm-muted" }, String(value).replace("-", "−"));
  const rows = design.rows.map(([item, step], r) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, item),
      el("td", {}, step),
      design.values[r].map(weight),
    ),
  );
  const head = el("tr", {}, ["Item", "Step", ...design.columns].map(heading));
  const caption = el("caption", {}, design.caption, " ", stale && flag("out of date"));
  fill(node, el("table", {}, caption, el("thead", {}, head), el("tbody", {}, rows)));
}
