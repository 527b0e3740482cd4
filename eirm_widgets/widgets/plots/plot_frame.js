// The controls, caption, key and warnings around a bqplot figure, which is this widget's sibling.

import { button, el, fill, keepKeys, numberBox, watch } from "../shared/dom.js";
import { relayToMarks } from "./relay.js";
import "./plot_frame.css";

const ARROWS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };
const LINE_SYMBOLS = ["solid", "dashed", "dotted"];

/** @type {Record<string, (control: any, send: (value: unknown) => void) => Control>} */
const BUILDERS = {
  menu({ label, options, before }, send) {
    const choices = options.map(([value, text]) => new Option(text, value));
    const select = el("select", { "aria-label": label, title: label }, ...choices);
    select.onchange = () => send(select.value);
    return [el("label", {}, before, select), (value) => (select.value = value)];
  },
  switch({ label }, send) {
    const box = el("input", { type: "checkbox", onchange: () => send(box.checked) });
    return [el("label", {}, box, label), (value) => (box.checked = value)];
  },
  number({ label, before }, send) {
    const input = numberBox({ step: "any", "aria-label": label });
    let known;
    let unanswered = [];
    const ask = (value) => {
      unanswered.push(value);
      input.value = value;
      send(value);
    };
    // The answer to an earlier key must not overwrite what later keys have made of the number.
    const show = (value) => {
      known = value;
      const answered = unanswered.indexOf(value);
      unanswered = answered < 0 ? [] : unanswered.slice(answered + 1);
      if (!unanswered.length) input.value = value;
    };
    input.onchange = () => (input.value === "" ? show(known) : ask(input.valueAsNumber));
    input.onkeydown = (event) => {
      const change = { ArrowUp: 0.1, ArrowDown: -0.1 }[event.key];
      if (!change) return;
      event.preventDefault();
      ask(Number((Number(input.value) + change).toFixed(2)));
    };
    return [el("label", {}, before, input), show];
  },
  button({ label }, send) {
    return [button(label, () => send(null)), () => {}];
  },
};

// Controls are rebuilt only when more than their value changes, and keep the focus even then.
function controlBar(bar, send) {
  let built = new Map();
  return (controls) => {
    const focused = [...built].find(([, { node }]) => node.contains(document.activeElement));
    const previous = built;
    built = new Map();
    for (const { value, ...control } of controls) {
      const shape = JSON.stringify(control);
      let entry = previous.get(control.name);
      if (entry?.shape !== shape) {
        const [node, show] = BUILDERS[control.kind](control, (value) => send(control.name, value));
        node.className = `eirm-plot-${control.kind}`;
        entry = { shape, node, show };
      }
      entry.show(value);
      built.set(control.name, entry);
    }
    const nodes = [...built.values()].map(({ node }) => node);
    if (nodes.length !== bar.children.length || nodes.some((node, i) => node !== bar.children[i])) {
      bar.replaceChildren(...nodes);
      const node = built.get(focused?.[0])?.node;
      (node?.control ?? node)?.focus();
    }
  };
}

function keyEntry({ symbol, text, colour }) {
  const mark = LINE_SYMBOLS.includes(symbol)
    ? el("i", { class: `eirm-plot-${symbol}` })
    : el("i", {}, symbol);
  mark.style.color = colour;
  return el("span", {}, mark, text);
}

/** @type {Widget["render"]} */
function render({ model, el: host }) {
  const send = (name, value) => model.send({ name, value });
  const part = (name, attributes) => el("div", { class: `eirm-plot-${name}`, ...attributes });
  const bar = part("controls");
  const caption = part("caption");
  const stage = part("stage", { role: "img" });
  const key = part("key");
  const note = part("note");
  const warnings = part("warnings", { role: "status" });
  const veil = part("veil", { role: "status" });
  const spoken = part("spoken");
  host.classList.add("eirm-plot-frame");
  host.addEventListener("keydown", keepKeys);
  host.append(bar, caption, stage, veil, key, note, warnings, spoken);

  const painters = {
    controls: controlBar(bar, send),
    note: (text) => (note.textContent = text),
    caption: (text) => (caption.textContent = caption.title = text),
    key: (entries) => fill(key, entries.map(keyEntry)),
    warnings(texts) {
      warnings.textContent = warnings.title = texts.join(" ");
    },
    // With `:has` in place of a class, each mark that moved would restyle the frame.
    veil(text) {
      veil.textContent = text;
      host.classList.toggle("eirm-veiled", Boolean(text));
    },
    description(text) {
      stage.ariaLabel = text;
      spoken.textContent = document.activeElement === stage ? text : "";
    },
    walkable(on) {
      stage.tabIndex = on ? 0 : -1;
      stage.role = on ? "application" : "img";
    },
  };
  spoken.ariaLive = "polite";
  for (const [name, paint] of Object.entries(painters)) {
    watch(model, [name], () => paint(model.get(name)));
  }

  relayToMarks(model);

  stage.onkeydown = (event) => {
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    send("walk", ARROWS[event.key]);
  };

  // The kernel lays out the labels, so it needs the figure's size, which is the stage's.
  let timer;
  const observer = new ResizeObserver(([{ contentRect }]) => {
    if (!contentRect.width) return;
    clearTimeout(timer);
    timer = setTimeout(() => send("size", [contentRect.width, contentRect.height]), 100);
  });
  observer.observe(stage);
  return () => {
    clearTimeout(timer);
    observer.disconnect();
  };
}

export default { render };
