// The loader's three tables. `choose` sends a correction. `data-key` keeps the focus over a redraw.

import { button, el, fixed, flag } from "../shared/dom.js";

export const count = (number) => number.toLocaleString("en");
const toggled = (list, value, on) => [
  ...(list ?? []).filter((v) => v !== value),
  ...(on ? [value] : []),
];

export function tick(name, checked, onchange) {
  return el("input", {
    type: "checkbox",
    checked,
    "aria-label": name,
    "data-key": name,
    onchange: (event) => onchange(event.target.checked),
  });
}

function scrolling(name, head, rows) {
  const table = el(
    "table",
    { "aria-label": name },
    el("thead", {}, el("tr", {}, head)),
    el("tbody", {}, rows),
  );
  return el("div", { class: "eirm-loader-table", "data-key": name, tabindex: 0 }, table);
}

export function previewTable({ preview, columns, choices }, choose) {
  const picking = columns && !choices.item;
  const taken = new Set(picking ? columns : preview.names);
  const look = (name) => (taken.has(name) ? null : "eirm-aside");
  const head = preview.names.map((name) => {
    const pick = (on) => {
      taken[on ? "add" : "delete"](name);
      const unseen = columns.filter((each) => !preview.names.includes(each));
      choose({ columns: [...preview.names.filter((each) => taken.has(each)), ...unseen] });
    };
    const free = picking && ![...choices.person, ...choices.facets].includes(name);
    const box = free && tick(`${name} is an item`, taken.has(name), pick);
    return el("th", { scope: "col", class: look(name), title: name }, el("label", {}, box, name));
  });
  const rows = preview.rows.map((row, r) =>
    el(
      "tr",
      {},
      el("th", { scope: "row", class: "eirm-muted" }, preview.numbers[r]),
      row.map((cell, at) => el("td", { class: look(preview.names[at]) }, cell)),
    ),
  );
  return scrolling("Preview", [el("th", { scope: "col" }, "Row"), ...head], rows);
}

export function codesTable({ codes, choices }, choose) {
  let missing = choices.missing ?? [];
  const order = codes.filter(({ placed }) => placed).map(({ code }) => code);
  const mover = (code, step, arrow, word) => {
    const move = () => {
      const at = order.indexOf(code);
      if (!(at + step in order)) return;
      order.splice(at + step, 0, ...order.splice(at, 1));
      choose({ order });
    };
    const name = `Move ${code} ${word}`;
    const last = !(order.indexOf(code) + step in order);
    return button(arrow, move, { "aria-label": name, "data-key": name, "aria-disabled": last });
  };
  const placer = (code) => {
    const place = () => {
      if (order.includes(code)) return;
      order.push(code);
      choose({ order });
    };
    // It shares its key with the button that takes its place, which so keeps the focus.
    return button(order.length ? "Next" : "Lowest", place, {
      "aria-label": `Place ${code}`,
      "data-key": `Move ${code} down`,
    });
  };
  const rows = codes.map(({ code, label, count: times, placed }) => {
    const absent = missing.includes(code);
    const mark = (on) => {
      missing = toggled(missing, code, on);
      choose({ missing });
    };
    return el(
      "tr",
      { class: absent && "eirm-aside" },
      el(
        "th",
        { scope: "row" },
        String(code),
        label && el("span", { class: "eirm-muted" }, ` ${label}`),
      ),
      el("td", { class: "eirm-number" }, count(times)),
      el("td", { class: "eirm-middle" }, tick(`${code} means no answer`, absent, mark)),
      el(
        "td",
        {},
        placed
          ? el(
              "span",
              { class: "eirm-group" },
              mover(code, -1, "↑", "up"),
              mover(code, 1, "↓", "down"),
            )
          : !absent && placer(code),
      ),
    );
  });
  const head = ["Lowest first", "Count", "No answer", "Order"].map((title, at) =>
    el("th", { scope: "col", class: at === 1 && "eirm-number" }, title),
  );
  return scrolling("Codes", head, rows);
}

function countBars({ counts, labels }) {
  const most = Math.max(...counts, 1);
  const title = counts.map((times, score) => `${labels[score]}: ${count(times)}`).join(", ");
  const bars = counts.map((times) => el("i", { style: `height: ${(100 * times) / most}%` }));
  return [
    el("span", { class: "eirm-bars", role: "img", "aria-label": title, title }, bars),
    counts.length <= 7 && counts.map(count).join(" · "),
  ];
}

export function auditTable({ audit, keyed, choices }, choose) {
  let reversed = choices.reversed ?? [];
  const rows = audit.map((row) => {
    const turn = (on) => {
      reversed = toggled(reversed, row.item, on);
      choose({ reversed });
    };
    return el(
      "tr",
      {},
      el("th", { scope: "row", title: row.item }, row.item),
      el("td", {}, countBars(row)),
      el("td", { class: "eirm-number" }, `${fixed(100 * row.missing, 1)}%`),
      el("td", { class: "eirm-number" }, fixed(row.item_rest)),
      !keyed &&
        el(
          "td",
          { class: "eirm-middle" },
          tick(`Reverse ${row.item}`, reversed.includes(row.item), turn),
        ),
      el("td", {}, row.flags && flag(row.flags)),
    );
  });
  const titles = ["Item", "Counts", "Missing", "Item–rest r", !keyed && "Reverse", "Flags"];
  const head = titles.map(
    (title, at) =>
      title && el("th", { scope: "col", class: (at === 2 || at === 3) && "eirm-number" }, title),
  );
  return scrolling("Audit", head, rows);
}
