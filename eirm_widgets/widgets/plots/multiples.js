// A grid of small plots, one for each item, as large as the room allows.

import { el, fill, svg, watch } from "../shared/dom.js";
import "./html_figures.css";

const LEAST_WIDTH = 104;
const LEAST_HEIGHT = 76;

function panel({ name, curves, thick }, { colours, zero }, select) {
  const lines = curves.map((heights, series) =>
    svg("polyline", {
      points: heights.map((y, at) => `${(1000 * at) / (heights.length - 1)},${1000 - y}`).join(" "),
      style: `stroke: ${colours[series]}; stroke-width: ${series === thick ? 3 : 1.4}`,
    }),
  );
  const axis = svg("path", { class: "eirm-zero", d: `M${1000 * zero},0V1000` });
  const plot = svg("svg", { viewBox: "0 -20 1000 1040", preserveAspectRatio: "none" }, axis, lines);
  const attributes = { class: "eirm-multiple", title: name, onclick: () => select(name) };
  return el("div", attributes, el("span", {}, name), plot);
}

/** @type {Widget["render"]} */
function render({ model, el: host }) {
  const grid = el("div", { class: "eirm-multiples" });
  host.classList.add("eirm-html-figure");
  host.append(grid);

  const arrange = () => {
    const { clientWidth: width, clientHeight: height } = host;
    const wanted = Math.ceil(Math.sqrt((grid.children.length * width) / (1.6 * height || 1)));
    const columns = Math.max(1, Math.min(wanted, Math.floor(width / LEAST_WIDTH)));
    grid.style.grid = `auto-flow minmax(${LEAST_HEIGHT}px, 1fr) / repeat(${columns}, minmax(0, 1fr))`;
  };
  const mark = () => {
    const own = grid.children[model.get("selected")];
    for (const node of grid.children) node.classList.toggle("eirm-selected", node === own);
    if (!(own instanceof HTMLElement)) return;
    const lowest = own.offsetTop + own.offsetHeight - grid.clientHeight;
    grid.scrollTop = Math.min(own.offsetTop, Math.max(grid.scrollTop, lowest));
  };
  watch(model, ["content"], () => {
    const content = model.get("content");
    const select = (item) => model.send({ item });
    fill(
      grid,
      (content.panels ?? []).map((own) => panel(own, content, select)),
    );
    arrange();
    mark();
  });
  watch(model, ["selected"], mark);
  const observer = new ResizeObserver(arrange);
  observer.observe(host);
  return () => observer.disconnect();
}

export default { render };
