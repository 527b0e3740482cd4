// A square heat map. Cells of one shade share a path, so that 200 items still draw at once.

import { el, fill, fixed, signed, svg, watch } from "../shared/dom.js";
import "./html_figures.css";

const SHADES = 10;
const LINE = 11;
const LONGEST_NAME = 16;
const NUMBERS_FROM = 26; // pixels a cell
const DOTS_FROM = 9;

function brief(name) {
  return name.length > LONGEST_NAME ? `${name.slice(0, 10)}…${name.slice(-5)}` : name;
}

function cellMarks(values, n, size, full) {
  const paths = new Map();
  const numbers = [];
  let dots = "";
  values.forEach((value, at) => {
    const [x, y] = [(at % n) * size, Math.floor(at / n) * size];
    const shade = Math.round(SHADES * Math.max(-1, Math.min(1, value / full)));
    paths.set(shade, `${paths.get(shade) ?? ""}M${x},${y}h${size}v${size}h${-size}z`);
    if (Number.isNaN(value)) return;
    if (size >= NUMBERS_FROM) {
      const place = { x: x + size / 2, y: y + size / 2, class: "eirm-value" };
      numbers.push(svg("text", place, fixed(value).replace("0.", ".")));
    } else if (size >= DOTS_FROM && shade < -1) dots += `M${x + size / 2},${y + size / 2}h0`;
  });
  const shaded = [...paths].map(([shade, d]) => {
    if (Number.isNaN(shade)) return svg("path", { d, class: "eirm-no-value" });
    const style = `fill: var(--eirm-series-${Number(shade > 0)})`;
    return svg("path", { d, style, "fill-opacity": (0.75 * Math.abs(shade)) / SHADES });
  });
  return [...shaded, svg("path", { d: dots, class: "eirm-dots" }), ...numbers];
}

// Where cells are too small for every name, the selected item keeps its own.
function nameMarks(names, size, selected) {
  const every = Math.ceil(LINE / size);
  return names.flatMap((name, at) => {
    const own = at === selected;
    if (!own && (at % every || Math.abs(at - selected) * size < LINE)) return [];
    const middle = (at + 0.5) * size;
    const style = { class: own ? "eirm-name eirm-selected" : "eirm-name" };
    const below = `translate(${middle},${names.length * size + 5}) rotate(-90)`;
    return [
      svg("text", { ...style, x: -5, y: middle }, brief(name)),
      svg("text", { ...style, transform: below }, brief(name)),
    ];
  });
}

/** @type {Widget["render"]} */
function render({ model, el: host }) {
  const picture = svg("svg", { class: "eirm-heat-map" });
  const readout = el("div", { class: "eirm-readout" });
  host.classList.add("eirm-html-figure");
  host.append(picture, readout);

  const draw = () => {
    const { names, cells, full } = model.get("content");
    if (!names || !host.clientWidth) return;
    const [n, selected] = [names.length, model.get("selected")];
    const values = cells.split(" ").map(Number);
    const margin = 10 + 6.6 * Math.max(...names.map((name) => brief(name).length));
    const side = Math.max(Math.min(host.clientWidth, host.clientHeight) - margin - 4, n / 4);
    const size = Math.min(side / n, 64);
    const left = margin + Math.max(0, (host.clientWidth - 2 * margin - n * size) / 2);
    const area = svg("rect", { class: "eirm-cells", width: n * size, height: n * size });
    const outline = { class: "eirm-outline", y: selected * size, width: n * size, height: size };
    const marks = [cellMarks(values, n, size, full), nameMarks(names, size, selected)];
    const placed = { transform: `translate(${left},3)` };
    fill(picture, svg("g", placed, marks, svg("rect", outline), area));

    const cellAt = ({ clientX, clientY }) => {
      const box = area.getBoundingClientRect();
      const index = (offset) => Math.max(0, Math.min(n - 1, Math.floor(offset / size)));
      return [index(clientY - box.top), index(clientX - box.left)];
    };
    area.onclick = (event) => model.send({ item: names[cellAt(event)[0]] });
    area.onpointerleave = () => (readout.textContent = "");
    area.onpointermove = (event) => {
      const [row, column] = cellAt(event);
      const value = values[row * n + column];
      const pair = `${names[row]} with ${names[column]}`;
      readout.textContent = Number.isNaN(value) ? "" : `${pair}: ${signed(value)}`;
    };
  };
  watch(model, ["content", "selected"], draw);
  const observer = new ResizeObserver(draw);
  observer.observe(host);
  return () => observer.disconnect();
}

export default { render };
