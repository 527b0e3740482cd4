import { button, el, fill, focusedIn, mount, region, statusLine, watch } from "../shared/dom.js";
import { drawDesign, drawEffects } from "./effects.js";
import { interactionForm, newPropertyForm, pasteForm } from "./forms.js";
import { Grid } from "./grid.js";
import { openPopup, refusalOf } from "./popup.js";
import { searchPanel } from "./search.js";
import "../shared/base.css";
import "./editor.css";

/** @param {Model} model */
function toolbar(model, has, popup, grid) {
  const request = (symbol, label, title) =>
    button(symbol, () => model.send({ op: label.toLowerCase() }), { title, "aria-label": label });
  const opener = (label, title, build) =>
    button(label, ({ target }) => popup(target, title, (_, ask) => build(ask)), {
      title,
      "aria-haspopup": "dialog",
    });
  const history = {
    undo: request("↶", "Undo", "Undo (Ctrl+Z)"),
    redo: request("↷", "Redo", "Redo (Ctrl+Shift+Z)"),
    reset: request("Reset", "Reset", "Go back to the first Q-matrix and formula"),
  };
  const interaction = opener("+ Interaction", "Add an interaction", (ask) =>
    interactionForm(model.get("terms").factors, ask),
  );
  const design = button("Design matrix", () =>
    model.send({ op: "show_design", shown: !model.get("design") }),
  );
  const shade = () => model.send({ op: "shade", shown: !model.get("shading") });
  const search = button("Check cells", shade, {
    title: "Shade each cell by what changing it would gain",
  });
  watch(model, ["history", "terms", "design", "shading"], () => {
    search.ariaPressed = model.get("shading");
    // A button that is truly disabled would drop the keyboard's focus.
    for (const op in history) history[op].ariaDisabled = !model.get("history")[op];
    interaction.disabled = model.get("terms").factors.length < 2;
    design.ariaPressed = String(Boolean(model.get("design")));
  });
  return el(
    "div",
    { class: "eirm-toolbar" },
    has("properties") && opener("+ Property", "Add a property", newPropertyForm),
    has("interactions") && interaction,
    has("paste") &&
      opener("Paste", "Paste from a spreadsheet", (ask) => pasteForm(grid.place, ask)),
    has("design") && design,
    has("search") && search,
    has("history") && el("span", { class: "eirm-group" }, Object.values(history)),
  );
}

/** @param {Model} model */
function otherTerms(model, has, grid) {
  const node = el("div", { class: "eirm-terms" });
  watch(model, ["terms"], () => {
    const chips = model.get("terms").others.map(({ factors, fault }) => {
      const name = factors.join(" × ");
      const remove = () => {
        grid.move(...grid.at);
        model.send({ op: "set_term", factors, used: false });
      };
      return el(
        "span",
        { class: `eirm-chip${fault ? " eirm-fault" : ""}` },
        fault ? `⚠ ${name}` : name,
        has("interactions") && button("✕", remove, { class: null, "aria-label": `Remove ${name}` }),
      );
    });
    fill(
      node,
      chips.length > 0 && [el("span", { class: "eirm-muted" }, "Also in the model"), chips],
    );
  });
  return node;
}

/** @param {Model} model */
function selectedWording(model) {
  const node = el("div", { class: "eirm-selected-wording" });
  watch(model, ["items", "selected_item"], () => {
    const items = model.get("items");
    const item = items.find(({ name }) => name === model.get("selected_item"));
    node.hidden = !items.some(({ wording }) => wording);
    node.textContent = node.title = item.wording;
  });
  return node;
}

/**
 * What the last paste changed, and the typed cells that were refused.
 * @param {Model} model
 */
function notice(model, grid) {
  const text = el("span", { role: "status" });
  const dismiss = () => {
    grid.move(...grid.at);
    model.send({ op: "dismiss" });
  };
  const close = button("✕", dismiss, { "aria-label": "Dismiss" });
  const node = el("div", { class: "eirm-status eirm-notice" }, text, close);
  watch(model, ["pasted", "refused"], () => {
    const reasons = model.get("refused").map(({ reason }) => `⚠ ${reason}`);
    text.textContent = [model.get("pasted"), ...reasons].filter(Boolean).join("\n");
    node.classList.toggle("eirm-alarm", reasons.length > 0);
    node.hidden = !text.textContent;
  });
  return node;
}

/** @type {Widget} */
export default {
  render({ model, el: host }) {
    const { controls, height } = model.get("options");
    const has = (control) => controls.includes(control);
    const root = mount(host, "eirm-editor");
    root.style.maxHeight = `${height}px`;
    const popup = (anchor, label, build) => openPopup(root, anchor, label, model, build);
    const grid = new Grid(model, has, popup);
    const design = region("eirm-scroll eirm-design", "Design matrix");
    const effects = has("effects") && region("eirm-effects", "Effects");
    fill(
      root,
      toolbar(model, has, popup, grid),
      grid.node,
      design,
      notice(model, grid),
      has("wording") && selectedWording(model),
      otherTerms(model, has, grid),
      searchPanel(model, has, grid),
      effects,
      statusLine(model),
    );

    watch(model, ["design", "stale"], () => {
      const shown = model.get("design");
      grid.node.hidden = Boolean(shown);
      design.hidden = !shown;
      if (shown) drawDesign(design, shown, model.get("stale"));
    });
    if (effects) {
      watch(model, ["effects", "stale"], () =>
        drawEffects(effects, model.get("effects"), model.get("stale")),
      );
    }

    root.addEventListener("keydown", (event) => {
      const op = { z: event.shiftKey ? "redo" : "undo", y: "redo" }[event.key.toLowerCase()];
      const typing = focusedIn(root)?.matches("input, textarea");
      if (!op || typing || !has("history") || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      model.send({ op });
    });

    // Browsers aim a paste at the text selection or the body, not at the cell with the focus.
    const paste = async (event) => {
      const text = event.clipboardData.getData("text/plain");
      if (!has("paste") || !grid.table.contains(document.activeElement)) return;
      if (grid.typing && !/[\t\n]/.test(text)) return;
      event.preventDefault();
      event.stopPropagation();
      grid.typing?.cancel();
      const { place } = grid;
      const reason = await refusalOf(model, { op: "paste", text, ...place });
      const mend = (_, ask) => pasteForm(place, ask, text);
      if (reason) popup(grid.cell(grid.at), "Paste from a spreadsheet", mend).refuse(reason);
    };
    document.addEventListener("paste", paste, true);
    return () => document.removeEventListener("paste", paste, true);
  },
};
