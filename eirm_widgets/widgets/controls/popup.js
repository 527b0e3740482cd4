// Pop-ups and the parts of forms. `build` is given `send`, which makes a request and closes it,
// and `ask`, which waits for the kernel's answer and stays open, with the reason, if it refuses.

import { el, fill } from "../shared/dom.js";
import "./forms.css";

/** @param {Model} model */
export function openPopup(root, anchor, label, model, build) {
  root.querySelector(".eirm-popup")?.remove();
  const popup = el("div", {
    class: "eirm-popup",
    popover: "auto",
    role: "dialog",
    tabindex: -1,
    "aria-label": label,
    ontoggle: (event) => event.newState === "closed" && popup.remove(),
    onkeydown: (event) => event.key === "Escape" && close(event),
    onfocusout: ({ relatedTarget: next }) => next && !popup.contains(next) && popup.hidePopover(),
  });
  function close(event) {
    event?.stopPropagation();
    popup.remove();
    anchor.focus();
  }
  const send = (request) => {
    // The kernel works while the page is laid out again.
    model.send(request);
    close();
  };
  const refusal = el("p", { class: "eirm-refusal", role: "alert" });
  const refuse = (reason) => (refusal.textContent = `⚠ ${reason}`);
  const ask = async (request) => {
    if (popup.ariaBusy) return;
    popup.ariaBusy = "true";
    const reason = await refusalOf(model, request);
    popup.ariaBusy = null;
    if (reason) refuse(reason);
    else if (popup.matches(":popover-open")) close();
  };
  fill(popup, build(send, ask, close), refusal);
  root.append(popup);
  popup.showPopover();
  const follow = () => {
    if (!popup.isConnected) return removeEventListener("scroll", follow, true);
    const box = anchor.getBoundingClientRect();
    const [below, above] = [box.bottom + 2, box.top - popup.offsetHeight - 2];
    const lowest = innerHeight - popup.offsetHeight;
    // With room on neither side it goes low, which leaves the deviance in sight.
    const top = below <= lowest ? below : above >= 0 ? above : Math.max(0, lowest);
    popup.style.top = `${top}px`;
    popup.style.left = `${Math.min(box.left, innerWidth - popup.offsetWidth - 8)}px`;
  };
  addEventListener("scroll", follow, true);
  // A popover lies above the whole page, so it must go when its anchor scrolls out of sight.
  const sight = new IntersectionObserver((entries) => {
    if (popup.isConnected && entries.at(-1)?.isIntersecting) return;
    sight.disconnect();
    popup.remove();
  });
  sight.observe(anchor);
  new ResizeObserver(follow).observe(popup);
  follow();
  /** @type {HTMLElement | null} */
  const first =
    popup.querySelector("[aria-selected=true]") ??
    popup.querySelector(":is(input, select, textarea, button):enabled");
  (first ?? popup).focus();
  return { refuse };
}

/**
 * Sends a request. Resolves to the reason why it was refused, or to null.
 * @param {Model} model
 */
export function refusalOf(model, request) {
  const form = Math.random();
  return new Promise((resolve) => {
    const hear = (answer) => {
      if (answer.form !== form) return;
      model.off("msg:custom", hear);
      resolve(answer.refusal);
    };
    model.on("msg:custom", hear);
    model.send({ ...request, form });
  });
}

export function form(onsubmit, ...children) {
  const submit = (event) => {
    event.preventDefault();
    onsubmit();
  };
  return el("form", { onsubmit: submit }, ...children);
}

export const field = (label, control) => el("label", {}, el("span", {}, label), control);
export const row = (...children) => el("div", { class: "eirm-form-row" }, children);
export const submit = (label) => el("button", { class: "eirm-button eirm-primary" }, label);
export const help = (text) => el("p", { class: "eirm-muted" }, text);

export function menu(choices, attributes = {}) {
  const options = choices.map(([value, label]) => el("option", { value }, label));
  return el("select", attributes, options);
}

export const asChoices = (names) => names.map((name) => [name, name]);

export function namedMenu(name, choices, value, disabled, onchange) {
  const node = menu(choices, { name, "aria-label": name, disabled, onchange });
  node.value = value;
  return node;
}
