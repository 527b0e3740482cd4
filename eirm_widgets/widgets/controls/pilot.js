// A form of assumptions, and each effect's simulated power and standard error.

import { button, el, fill, fixed, focusedIn, mount, watch } from "../shared/dom.js";
import "../shared/base.css";
import "./pilot.css";

function textBox(label, attributes) {
  return el("input", { type: "text", inputmode: "decimal", "aria-label": label, ...attributes });
}

function outcomeCell(power, se) {
  const percent = Math.round(100 * power);
  return el(
    "td",
    { class: "eirm-power", style: `--eirm-power: ${percent}%` },
    el(power >= 0.8 ? "b" : "span", {}, `${percent}%`),
    el("span", { class: "eirm-muted" }, ` SE ${fixed(se)}`),
  );
}

/** @param {Model} model */
function planTable(model, boxes) {
  const result = model.get("result");
  const sizes = result?.sizes ?? [];
  const headings = [
    "Effect",
    "Assume",
    ...(result ? ["Value used", ...sizes.map((n) => `${n.toLocaleString("en")} persons`)] : []),
    result && "No limit",
  ];
  const rows = model.get("effects").map(({ name, estimate }) => {
    if (!boxes.has(name)) boxes.set(name, textBox(`Assumed ${name}`));
    boxes.get(name).placeholder = fixed(estimate);
    const found = result?.effects.find((effect) => effect.name === name);
    const outcome = found && [
      el("td", {}, fixed(found.assumed)),
      ...found.power.map((power, at) => outcomeCell(power, found.se[at])),
      el("td", { class: "eirm-muted" }, `SE ${fixed(found.floor)}`),
    ];
    const head = el("th", { scope: "row", title: name }, name);
    return el("tr", {}, head, el("td", {}, boxes.get(name)), outcome);
  });
  const head = headings.map((text) => text && el("th", { scope: "col" }, text));
  return el(
    "table",
    { "aria-label": "Power and standard errors" },
    el("thead", {}, el("tr", {}, head)),
    el("tbody", {}, rows),
  );
}

/** @type {Widget} */
export default {
  render({ model, el: host }) {
    const options = model.get("options");
    const fields = {
      sizes: textBox("Persons", { value: options.sizes.join(", "), size: 16, inputmode: null }),
      residual_sd: textBox("Residual SD", { placeholder: "as fitted", size: 7 }),
      replications: textBox("Pilots of each size", { value: options.replications, size: 5 }),
    };
    // These outlive each redraw, and so does what was typed in them.
    const boxes = new Map();
    const start = el("button", { class: "eirm-button eirm-primary" }, "Simulate");
    const stop = button("Stop", () => model.send({ op: "stop" }));
    const progress = el("progress", { max: 100, "aria-label": "Pilots simulated" });
    const message = el("span", { role: "status" });
    const status = el("div", { class: "eirm-status" }, message, progress);
    const table = el("div", { class: "eirm-plan" });
    const caption = el("p", { class: "eirm-muted" });
    const onsubmit = (event) => {
      event.preventDefault();
      const typed = (entries) => Object.fromEntries(entries.map(([key, box]) => [key, box.value]));
      const effects = typed(model.get("effects").map(({ name }) => [name, boxes.get(name)]));
      model.send({ op: "run", ...typed(Object.entries(fields)), effects });
    };
    const labels = Object.values(fields).map((box) => el("label", {}, box.ariaLabel, box));
    const toolbar = el("div", { class: "eirm-toolbar" }, labels, start, stop);
    const form = el("form", { onsubmit }, toolbar, status, table, caption);
    mount(host, "eirm-pilot", form);
    form.style.maxHeight = `${options.height}px`;

    watch(model, ["effects", "result", "out_of_date"], () => {
      const focused = focusedIn(table);
      fill(table, model.get("effects").length > 0 && planTable(model, boxes));
      focused?.focus();
      table.classList.toggle("eirm-out-of-date", model.get("out_of_date"));
      const result = model.get("effects").length > 0 && model.get("result");
      caption.textContent = result
        ? "Each cell gives the power, bold from 80%, and the standard error. “No limit” is " +
          `the error that remains however many persons answer. ${result.caption}`
        : "";
    });
    watch(model, ["progress", "message", "obstacle", "out_of_date", "result"], () => {
      const done = model.get("progress");
      const { text, alarm } = model.get("message");
      const outdated = model.get("out_of_date") && "The fit has changed. Simulate again.";
      const calm = model.get("result") ? "✓ Done." : "Empty boxes take the fit's values.";
      const idle = (alarm && `⚠ ${text}`) || model.get("obstacle") || text || outdated || calm;
      const words = done == null ? idle : "Simulating…";
      if (message.textContent !== words) message.textContent = words;
      status.classList.toggle("eirm-alarm", Boolean(alarm));
      progress.hidden = done == null;
      progress.value = done ?? 0;
      // A button that is truly disabled would drop the keyboard's focus.
      stop.ariaDisabled = String(done == null);
      start.disabled = Boolean(model.get("obstacle"));
    });
  },
};
