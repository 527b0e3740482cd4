// The Q-matrix as an ARIA grid. Row 0 holds the column headers, and column 0 the items.

import { el, fill, watch } from "../shared/dom.js";
import { levelForm, propertyForm, ROLES } from "./forms.js";
import { startsTyping, typeInto } from "./typing.js";
import "./grid.css";

/** @typedef {HTMLTableCellElement & { value?: string }} Cell */

const PAGE = 10;
const CROWD = 5;

export class Grid {
  /** @type {[row: number, column: number]} */
  at = [1, 1];
  /** @type {Cell[][]} By column. */
  body = [];

  /** @param {Model} model */
  constructor(model, has, popup) {
    this.model = model;
    this.has = has;
    this.popup = popup;
    this.table = el("table", {
      role: "grid",
      "aria-label": "Q-matrix",
      "aria-readonly": !has("cells"),
      onclick: (event) => this.click(event),
      onkeydown: (event) => this.key(event),
      onfocusin: (event) => this.enter(event.target.closest("th, td")),
    });
    // Firefox would make whatever scrolls a stop for Tab, before the cells.
    this.node = el("div", { class: "eirm-scroll eirm-grid", tabindex: -1 }, this.table);
    this.nearness = new IntersectionObserver(
      (rows) => {
        for (const row of rows) row.target.classList.toggle("eirm-far", !row.isIntersecting);
      },
      { root: this.node, rootMargin: "200px" },
    );
    const fitting = new ResizeObserver(() =>
      this.table.classList.toggle("eirm-fitting", this.node.scrollWidth <= this.node.clientWidth),
    );
    for (const box of [this.node, this.table]) fitting.observe(box);
    watch(model, ["items", "columns", "cells", "patch", "edited", "refused"], () => this.draw());
    watch(model, ["items", "selected_item"], () => this.drawSelection());
  }

  /** @returns {Cell} */
  cell([row, column]) {
    return this.table.rows[row].cells[column];
  }

  get column() {
    return this.model.get("columns")[this.at[1] - 1];
  }

  get item() {
    return this.model.get("items")[this.at[0] - 1]?.name;
  }

  // Where pasted cells land.
  get place() {
    const names = this.model.get("columns").map(({ name }) => name);
    const item = this.item ?? this.model.get("items")[0].name;
    return { item, names: names.slice(Math.max(0, this.at[1] - 1)) };
  }

  draw() {
    const [items, columns, edited] = ["items", "columns", "edited"].map((n) => this.model.get(n));
    const hadFocus = this.table.contains(document.activeElement);
    // A column may change its kind while its next cell is being typed, which must go on.
    const shape = JSON.stringify([items, columns.length]);
    if (shape !== this.shape) this.build(items, columns);
    this.shape = shape;
    const narrow = columns.filter(({ kind }) => kind === "binary");
    this.table.classList.toggle("eirm-crowded", narrow.length >= CROWD);
    const texts = this.model.get("cells").map((column) => [...column]);
    for (const [column, row, text] of this.model.get("patch")) texts[column][row] = text;
    columns.forEach((column, c) => {
      this.drawHeader(this.cell([0, c + 1]), column);
      const changed = new Set(edited[c]);
      const refused = this.model.get("refused").filter(({ name }) => name === column.name);
      this.body[c].forEach((cell, r) => {
        this.drawCell(cell, column, texts[c][r], changed.has(r));
        const invalid = refused.some(({ item }) => item === items[r].name) ? "true" : null;
        if (cell.ariaInvalid !== invalid) cell.ariaInvalid = invalid;
      });
    });
    if (hadFocus && !this.table.contains(document.activeElement)) this.cell(this.at).focus();
  }

  build(items, columns) {
    const header = () => el("th", { role: "columnheader", tabindex: -1 });
    const corner = header();
    corner.append("Item");
    this.body = columns.map(() => items.map(() => el("td", { role: "gridcell", tabindex: -1 })));
    const rows = items.map(({ name, wording }, r) => {
      const label = el(
        "div",
        {},
        el("span", { class: "eirm-item" }, name),
        wording && el("span", { class: "eirm-wording" }, wording),
      );
      const head = el("th", { role: "rowheader", tabindex: -1, title: wording || name }, label);
      return el(
        "tr",
        { role: "row" },
        head,
        this.body.map((cells) => cells[r]),
      );
    });
    const headers = el("tr", { role: "row" }, corner, columns.map(header));
    fill(this.table, el("thead", {}, headers), el("tbody", {}, rows));
    this.nearness.disconnect();
    for (const row of rows) this.nearness.observe(row);
    // Capitals are wider than a ch.
    const width = ({ name }) => name.length + (name === name.toUpperCase() ? 1 : 0);
    const longest = Math.min(18, Math.max(4, ...items.map(width)));
    this.table.style.setProperty("--eirm-name-width", `${longest}ch`);
    const wordiest = Math.max(...items.map(({ wording }) => wording.length));
    this.table.style.setProperty("--eirm-wording-width", `${wordiest}ch`);
    this.at = [Math.min(this.at[0], items.length), Math.min(this.at[1], columns.length)];
    this.cell(this.at).tabIndex = 0;
    this.selected = null;
    this.drawSelection();
  }

  hasMenu(column) {
    return (
      this.has("properties") ||
      this.has("roles") ||
      (this.has("reference") && column.kind === "levels")
    );
  }

  drawHeader(cell, column) {
    const look = JSON.stringify(column);
    if (cell.look === look) return;
    cell.look = look;
    const { name, kind, inUse, used, fault, roles } = column;
    const does = [used && "in the model", ...roles.map((role) => ROLES[role][0].toLowerCase())];
    const state = fault ? "not identified" : does.filter(Boolean).join(", ") || "not in the model";
    cell.className = this.classes(column);
    cell.ariaLabel = name;
    cell.title = `${name}: ${state}`;
    const tick = el("input", {
      type: "checkbox",
      tabindex: -1,
      "aria-label": `${name} in the model`,
    });
    tick.checked = used;
    // The warning takes the arrow's place, so that no cell moves from under the pointer.
    const sign = fault ? "⚠" : "▾";
    const words = name.split(/(?<=[_ ])/).map((word) => el("span", {}, word));
    const detail = { levels: `ref. ${inUse?.[0]}`, number: "per unit" }[kind];
    fill(
      cell,
      el("div", { class: "eirm-property" }, words),
      el(
        "div",
        { class: "eirm-property-tools" },
        this.has("terms") && tick,
        detail && el("small", {}, detail),
        this.hasMenu(column)
          ? el("button", { type: "button", tabindex: -1, "aria-label": `Edit ${name}` }, sign)
          : fault && sign,
      ),
      roles.map((role) => el("div", { class: "eirm-role" }, ROLES[role][1])),
    );
  }

  classes({ kind, used, fault, roles }) {
    return `eirm-${kind}${used || roles.length ? "" : " eirm-unused"}${fault ? " eirm-fault" : ""}`;
  }

  // Touches the page only where it differs, which keeps large grids quick.
  drawCell(cell, column, text, edited) {
    const on = column.kind === "binary" && text === "1";
    const classes =
      this.classes(column) +
      (on ? " eirm-on" : "") +
      (edited ? " eirm-edited" : "") +
      (column.levels ? ` eirm-level-${Math.min(column.levels.indexOf(text), 7)}` : "");
    if (cell.value === text && cell.className === classes) return;
    cell.value = text;
    cell.className = classes;
    this.describe(cell);
    if (cell.firstElementChild) cell.firstChild.data = text;
    else cell.textContent = text;
  }

  describe(cell) {
    const edited = cell.classList.contains("eirm-edited") && "edited";
    cell.ariaDescription = [edited, cell.title].filter(Boolean).join(". ") || null;
  }

  drawSelection() {
    const name = this.model.get("selected_item");
    const row = this.table.rows[this.model.get("items").findIndex((i) => i.name === name) + 1];
    if (row === this.selected) return;
    this.selected?.removeAttribute("aria-selected");
    this.selected = row;
    row.ariaSelected = "true";
    if (!this.table.contains(document.activeElement)) this.reveal(row.cells[0]);
  }

  // scrollIntoView would scroll the notebook too, and leave cells under the sticky headers.
  reveal(cell) {
    const [box, corner, frame] = [cell, this.cell([0, 0]), this.node].map((node) =>
      node.getBoundingClientRect(),
    );
    const shift = (before, after) => Math.min(0, before) || Math.max(0, after);
    const { clientHeight, clientWidth } = this.node;
    if (cell.parentNode.rowIndex) {
      this.node.scrollTop += shift(box.top - corner.bottom, box.bottom - frame.top - clientHeight);
    }
    if (cell.cellIndex) {
      this.node.scrollLeft += shift(box.left - corner.right, box.right - frame.left - clientWidth);
    }
  }

  enter(cell) {
    if (!cell || cell === this.cell(this.at)) return;
    this.cell(this.at).tabIndex = -1;
    this.at = [cell.parentNode.rowIndex, cell.cellIndex];
    cell.tabIndex = 0;
  }

  click(event) {
    const cell = event.target.closest("th, td");
    if (!cell || event.target.matches(".eirm-typing")) return;
    this.enter(cell);
    cell.focus({ preventScroll: true });
    if (event.target.matches("[type=checkbox]")) this.use(event.target.checked);
    else this.activate();
  }

  use(used) {
    this.model.send({ op: "use_property", name: this.column.name, used });
  }

  activate() {
    const { item, column } = this;
    const cell = this.cell(this.at);
    if (!item) {
      if (!column || !this.hasMenu(column)) return;
      const { excluded } = this.model.get("terms");
      this.popup(cell, `Edit ${column.name}`, (_, ask) =>
        propertyForm(column, excluded, this.has, ask),
      );
    } else if (!column || !this.has("cells")) {
      this.model.send({ op: "select", item });
    } else if (column.kind === "binary") {
      this.model.send({ op: "flip_cell", item, name: column.name });
    } else if (column.kind === "levels") {
      const label = `${column.name} of ${item}`;
      this.popup(cell, label, (send, ask, close) => {
        const type = () => {
          close();
          this.type({ replace: true });
        };
        return levelForm(item, column, cell.value, { send, ask, type });
      });
    } else {
      this.type({ replace: false });
    }
  }

  type({ replace }) {
    const cell = this.cell(this.at);
    const { item, column } = this;
    this.typing = typeInto(cell, {
      replace,
      label: `${column.name} of ${item}`,
      levels: column.levels ?? [],
      keep: (value) => this.model.send({ op: "type_cell", item, name: column.name, value }),
      leave: (event) => this.advance(event),
      end: () => (this.typing = null),
    });
  }

  // After a row typed with Tab, Enter goes back to the column in which that row began.
  advance({ key, shiftKey }) {
    const [r, c] = this.at;
    const forward = shiftKey ? -1 : 1;
    const start = this.tabbed?.to === this.cell(this.at) ? this.tabbed.from : c;
    const [row, column] = {
      Enter: [r + forward, start],
      Tab: [r, c + forward],
      ArrowUp: [r - 1, c],
      ArrowDown: [r + 1, c],
      ArrowLeft: [r, c - 1],
      ArrowRight: [r, c + 1],
    }[key];
    this.move(Math.max(1, row), Math.max(1, column));
    this.tabbed = key === "Tab" ? { from: start, to: this.cell(this.at) } : null;
  }

  move(row, column) {
    const clamp = (index, { length }) => Math.max(0, Math.min(index, length - 1));
    const { rows } = this.table;
    const cell = this.cell([clamp(row, rows), clamp(column, rows[0].cells)]);
    this.reveal(cell);
    cell.focus();
  }

  key(event) {
    const [r, c] = this.at;
    const control = event.ctrlKey || event.metaKey;
    const target = {
      ArrowUp: [r - 1, c],
      ArrowDown: [r + 1, c],
      ArrowLeft: [r, c - 1],
      ArrowRight: [r, c + 1],
      PageUp: [r - PAGE, c],
      PageDown: [r + PAGE, c],
      Home: [control ? 0 : r, 0],
      End: [control ? Infinity : r, Infinity],
    }[event.key];
    const { item, column } = this;
    const editable = item && column && this.has("cells");
    if (target) this.move(...target);
    else if ((control || event.altKey) && !startsTyping(event)) return;
    else if (event.key === " " && !item && column && this.has("terms")) this.use(!column.used);
    else if (event.key === "Enter" && editable) this.advance(event);
    else if (event.key === " " || event.key === "Enter") this.activate();
    else if (editable && event.key === "F2") this.type({ replace: false });
    // The key goes on to the box, which has the focus by then.
    else if (editable && startsTyping(event)) return this.type({ replace: true });
    else return;
    event.preventDefault();
  }
}
