// Typing into a cell, with a spreadsheet's keys.

import { el, fill, keepKeys } from "../shared/dom.js";

export function startsTyping(event) {
  const shortcut = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
  return !shortcut && (/^\S$/u.test(event.key) || event.key === "Dead");
}

// With `replace` the box starts empty, and every arrow leaves it. Otherwise it starts with the
// cell's text, and the left and right arrows move within that.
export function typeInto(cell, { replace, label, levels, keep, leave, end }) {
  const leavingKeys = ["Enter", "Tab", "ArrowUp", "ArrowDown"];
  if (replace) leavingKeys.push("ArrowLeft", "ArrowRight");
  let typed = false;
  const cancel = () => {
    typed = false;
    cell.focus();
  };
  const input = el("input", {
    class: "eirm-typing",
    "aria-label": label,
    inputmode: levels.length ? null : "decimal",
    oninput: (event) => {
      typed = true;
      if (event.inputType === "insertText") complete(input, levels);
    },
    onblur: () => {
      if (typed) keep(input.value);
      typed = false;
      end();
      queueMicrotask(() => {
        input.remove();
        delete cell.dataset.typing;
        cell.normalize();
      });
    },
    onkeydown: (event) => {
      keepKeys(event);
      if (event.isComposing || !["Escape", ...leavingKeys].includes(event.key)) return;
      event.preventDefault();
      if (event.key === "Escape") cancel();
      else leave(event);
    },
  });
  input.value = replace ? "" : cell.value;
  cell.dataset.typing = "";
  fill(cell, new Text(cell.value), input);
  input.focus();
  input.select();
  return { cancel };
}

// Offers the rest of the only level that starts so. It is selected, so the next key replaces it.
function complete(input, levels) {
  const start = input.value.toLowerCase();
  const fitting = levels.filter((level) => level.toLowerCase().startsWith(start));
  if (fitting.length !== 1 || input.selectionStart < start.length || /\d$/.test(start)) return;
  input.value += fitting[0].slice(start.length);
  input.setSelectionRange(start.length, input.value.length);
}
