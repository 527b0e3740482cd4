import {
  arrowKeys,
  button,
  convergence,
  el,
  fill,
  fixed,
  flag,
  mount,
  patch,
  pValue,
  signed,
  statusLine,
  watch,
} from "../shared/dom.js";
import { fitsTable, testsTable } from "./comparison.js";
import { equations } from "./equations.js";
import { extensionMenu, extensionPanel } from "./extensions.js";
import { openPopup } from "./popup.js";
import "../shared/base.css";
import "./selector.css";

/** @param {Model} model */
function slopeList(model, send) {
  const models = model.get("models").filter(({ inMenu }) => inMenu);
  const options = models.map(({ name, label, title, unsuitable }) =>
    button(
      [el("b", {}, label), el("span", {}, title, unsuitable && el("small", {}, unsuitable))],
      () => unsuitable || send({ op: "choose", model: name }),
      {
        role: "option",
        class: null,
        "aria-selected": name === model.get("model"),
        "aria-disabled": Boolean(unsuitable),
        tabindex: -1,
      },
    ),
  );
  const list = el("div", { role: "listbox", "aria-label": "Models with slopes" }, options);
  arrowKeys(list, "[role=option]");
  return list;
}

/** @param {Model} model */
function slopeMenu(model, popup) {
  const open = () => popup(opener, "Models with slopes", (send) => slopeList(model, send));
  const opener = button("", open, { title: "Models with slopes", "aria-haspopup": "dialog" });
  opener.classList.add("eirm-slopes");
  watch(model, ["models", "model"], () => {
    const models = model.get("models").filter(({ inMenu }) => inMenu);
    const chosen = models.find(({ name }) => name === model.get("model"));
    opener.hidden = !models.length;
    opener.textContent = `${chosen?.label ?? "Slopes"} ▾`;
    opener.classList.toggle("eirm-primary", Boolean(chosen));
  });
  return opener;
}

/** @param {Model} model */
function choice(model) {
  const group = el("div", { role: "radiogroup", "aria-label": "Model", class: "eirm-group" });
  const about = el("div", { class: "eirm-about" });
  const describe = (name) => {
    const models = model.get("models");
    const shown = models.find((each) => each.name === name);
    if (!shown) return fill(about);
    const { title, unsuitable } = shown;
    const inFull = name === model.get("model") && model.get("wording");
    const sentence = inFull ? inFull.sentences : shown.sentence;
    about.title = unsuitable ?? sentence;
    fill(
      about,
      el("b", {}, title),
      equations(inFull ? inFull.equations : [shown.equation]),
      el("span", { class: "eirm-muted" }, unsuitable ? `Not available. ${unsuitable}` : sentence),
    );
  };
  const describeChosen = () => describe(model.get("model"));
  // A model that does not suit can still be reached, so that its reason can be read.
  arrowKeys(group, "[role=radio]", (radio) => radio.click());
  group.addEventListener("focusout", describeChosen);
  group.addEventListener("mouseleave", describeChosen);
  watch(model, ["models"], () => {
    const inRow = model.get("models").filter(({ inMenu }) => !inMenu);
    const radios = inRow.map(({ name, label, title, unsuitable }) =>
      button(
        label,
        () => (unsuitable ? describe(name) : model.send({ op: "choose", model: name })),
        {
          role: "radio",
          value: name,
          title: unsuitable ?? title,
          "aria-disabled": Boolean(unsuitable),
          onmouseenter: () => describe(name),
        },
      ),
    );
    fill(group, radios);
  });
  watch(model, ["models", "model", "wording"], () => {
    const radios = [...group.querySelectorAll("button")];
    const checked = radios.find((radio) => radio.value === model.get("model"));
    for (const radio of radios) {
      radio.ariaChecked = String(radio === checked);
      radio.tabIndex = radio === (checked ?? radios[0]) ? 0 : -1;
    }
    describeChosen();
  });
  return { group, about };
}

function figure(value, detail) {
  return [el("div", { class: "eirm-value" }, value), el("div", { class: "eirm-detail" }, detail)];
}

/** @param {Model} model */
function residualSwitch(model) {
  const box = el("input", {
    type: "checkbox",
    onchange: () => model.send({ op: "residuals", on: box.checked }),
  });
  const share = el("div", { class: "eirm-detail", "aria-live": "polite" });
  const node = el("div", { class: "eirm-figure eirm-residuals" }, [
    el("label", {}, box, "Item residuals"),
    share,
  ]);
  watch(model, ["residuals"], () => {
    const { offered, applies, excluded, on, reason, explained } = model.get("residuals");
    node.hidden = !offered;
    box.checked = on && applies;
    box.disabled = Boolean(reason) || (Boolean(excluded) && !box.checked);
    node.title =
      excluded ??
      reason ??
      "Give each item a random residual ε, and see what share of the items' variance the properties explain";
    const details = [
      reason && "for DIF by item",
      explained != null && `${fixed(100 * explained, 0)}% explained`,
    ];
    share.textContent = details.filter(Boolean).join("; ");
  });
  return node;
}

/** @param {Model} model */
function deviance(model) {
  const node = el("div", { class: "eirm-figure eirm-deviance", "aria-live": "polite" });
  watch(model, ["current"], () => {
    const fit = model.get("current");
    const value = el(fit.stale ? "s" : "b", {}, fixed(fit.deviance));
    const stale = fit.stale && flag(`${fit.label}, out of date`, "This is the last good fit.");
    const detail = stale || convergence(fit) || `${fit.label}, ${fit.n_params} parameters`;
    patch(node, figure(["Deviance ", value], detail));
  });
  return node;
}

function sinceBaseline(baseline, fit) {
  const { change, label, incomparable } = baseline;
  if (incomparable) return figure(`Baseline: ${label}`, flag(incomparable));
  if (!change)
    return figure(`Baseline: this ${label}`, convergence(baseline) ?? "Now make a change");
  const test = change.p != null && `LR p ${change.p < 0.001 ? "" : "= "}${pValue(change.p)}`;
  const details = [
    test,
    `AIC ${signed(change.aic, 1)}`,
    change.n_params && `${signed(change.n_params, 0)} par.`,
  ];
  const warning = !baseline.converged && flag("baseline did not converge");
  return figure(
    [el(fit.stale ? "s" : "b", {}, signed(change.deviance)), ` from baseline ${label}`],
    warning || details.filter(Boolean).join(", "),
  );
}

/** @param {Model} model */
function baselineControls(model) {
  const since = el("div", { class: "eirm-figure eirm-since" });
  const pin = button("", () => model.get("current").stale || model.send({ op: "pin" }));
  const release = () => {
    pin.focus();
    model.send({ op: "unpin" });
  };
  const unpin = button("✕", release, { "aria-label": "Unpin", title: "Unpin the baseline" });
  watch(model, ["baseline", "current"], () => {
    const baseline = model.get("baseline");
    pin.textContent = baseline ? "Repin" : "Pin as baseline";
    const { stale } = model.get("current");
    pin.ariaDisabled = String(Boolean(stale));
    pin.title = stale
      ? "There is no current fit to pin"
      : "Keep this fit, to see what each edit changes";
    since.hidden = unpin.hidden = !baseline;
    if (!baseline) return;
    fill(since, sinceBaseline(baseline, model.get("current")));
    const origin = `${baseline.inFull}, deviance ${fixed(baseline.deviance)}`;
    since.title = `Baseline: ${origin}\n${since.lastChild?.textContent}`;
  });
  return [since, el("span", { class: "eirm-group eirm-pin" }, pin, unpin)];
}

/** @param {Model} model */
function tables(model, has) {
  const node = el("div", {
    class: "eirm-tables",
    role: "region",
    "aria-label": "Comparison",
    tabindex: 0,
  });
  const fitAll = () => {
    node.focus();
    model.send({ op: "fit_all" });
  };
  watch(model, ["comparison", "model"], () => {
    const [comparison, chosen] = [model.get("comparison"), model.get("model")];
    const label = comparison.rows.find(({ name }) => name === chosen)?.label;
    fill(
      node,
      has("table") && fitsTable(comparison, chosen, fitAll),
      has("tests") && testsTable(comparison, label),
    );
  });
  return node;
}

/** @type {Widget} */
export default {
  render({ model, el: host }) {
    const has = (control) => model.get("options").controls.includes(control);
    const { group, about } = has("choice") ? choice(model) : {};
    const root = mount(host, "eirm-selector");
    const popup = (anchor, label, build) => openPopup(root, anchor, label, model, build);
    const { compact } = model.get("options");
    const slopes = has("slopes") && slopeMenu(model, popup);
    const bar = [
      (group || slopes) && el("div", { class: "eirm-models" }, group, slopes),
      has("residuals") && residualSwitch(model),
      has("deviance") && deviance(model),
      has("baseline") && baselineControls(model),
    ];
    fill(
      root,
      el("div", { class: "eirm-toolbar" }, bar),
      el("div", { class: "eirm-second-row" }, about, compact && extensionMenu(model, popup)),
      !compact && extensionPanel(model),
      (has("table") || has("tests")) && tables(model, has),
      statusLine(model),
    );
  },
};
