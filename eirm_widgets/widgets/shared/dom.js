// Shared by every view. Text enters the page only as text nodes and attribute values.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} attributes Those named `on…` are listeners.
 * @param {...any} children
 */
export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && (value !== false || name.startsWith("aria-"))) {
      node.setAttribute(name, value);
    }
  }
  fill(node, ...children);
  return node;
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(2).filter((child) => child || child === 0));
}

// As `fill`, but it changes only what differs, which leaves less to lay out. It copies no listener.
export function patch(node, ...children) {
  copyChildren(node, el("div", {}, ...children));
}

function copyChildren(node, source) {
  const wanted = [...source.childNodes];
  if (wanted.length !== node.childNodes.length) return fill(node, wanted);
  for (const [at, fresh] of wanted.entries()) {
    const old = node.childNodes[at];
    if (old.isEqualNode(fresh)) continue;
    if (old.nodeName !== fresh.nodeName) old.replaceWith(fresh);
    else if (old instanceof Text) old.data = fresh.data;
    else {
      for (const name of old.getAttributeNames())
        fresh.hasAttribute(name) || old.removeAttribute(name);
      for (const name of fresh.getAttributeNames()) {
        const value = fresh.getAttribute(name);
        if (value !== old.getAttribute(name)) old.setAttribute(name, value);
      }
      copyChildren(old, fresh);
    }
  }
}

/** @param {Element} node */
export function focusedIn(node) {
  const focused = document.activeElement;
  return focused instanceof HTMLElement && node.contains(focused) ? focused : null;
}

// As `fill`, but what has a `data-key` keeps its focus and its scrolling.
export function redraw(node, ...children) {
  const keyed = () => [...node.querySelectorAll("[data-key]")];
  const scrolled = new Map(
    keyed().map((each) => [each.dataset.key, { left: each.scrollLeft, top: each.scrollTop }]),
  );
  const focused = focusedIn(node)?.dataset.key;
  fill(node, ...children);
  for (const each of keyed()) {
    if (scrolled.has(each.dataset.key)) each.scrollTo(scrolled.get(each.dataset.key));
    if (each.dataset.key === focused) each.focus({ preventScroll: true });
  }
}

export function saveFile(name, parts, type) {
  const href = URL.createObjectURL(new Blob(parts, { type }));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// The notebook would read keys pressed here as its own: d, d deletes the cell. Saving gets through.
export function keepKeys(event) {
  if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) event.stopPropagation();
}

export function mount(host, name, ...children) {
  const root = el("div", { class: `eirm ${name}`, onkeydown: keepKeys }, children);
  host.classList.add("eirm-host");
  host.append(root);
  return root;
}

/**
 * Draws now, and once more after each message that changes any of these traits.
 * @param {Model} model
 */
export function watch(model, traits, draw) {
  let due = false;
  const schedule = () => {
    if (due) return;
    due = true;
    queueMicrotask(() => {
      due = false;
      draw();
    });
  };
  for (const trait of traits) model.on(`change:${trait}`, schedule);
  draw();
}

export function button(label, onclick, attributes = {}) {
  return el("button", { type: "button", class: "eirm-button", onclick, ...attributes }, label);
}

// A browser may drop a typed comma from a number box, which would turn 1,5 into 15.
export function numberBox(attributes) {
  const onkeydown = (event) => {
    if (event.key === "," && document.execCommand("insertText", false, ".")) event.preventDefault();
  };
  return el("input", { type: "number", onkeydown, ...attributes });
}

/**
 * Arrow keys move among the members of a group, which is a single stop for Tab.
 * @param {(member: HTMLButtonElement) => void} onArrive
 */
export function arrowKeys(group, selector, onArrive = () => {}) {
  group.addEventListener("keydown", (event) => {
    const members = [...group.querySelectorAll(selector)];
    const at = members.indexOf(event.target);
    const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    if (!step || at < 0) return;
    event.preventDefault();
    const next = members.at((at + step) % members.length);
    next.focus();
    onArrive(next);
  });
}

export function fixed(number, digits = 2) {
  if (number == null) return "–";
  const size = Math.abs(number).toFixed(digits);
  return number < 0 && Number(size) ? `−${size}` : size;
}

export function signed(number, digits = 2) {
  const text = fixed(number, digits);
  return Number(text) > 0 ? `+${text}` : text;
}

export function pValue(p) {
  return p != null && p < 0.001 ? "< .001" : fixed(p, 3).replace(/^0/, "");
}

export function flag(text, title) {
  return el("span", { class: "eirm-flag", title }, `⚠ ${text}`);
}

export function convergence(fit) {
  return fit.converged ? null : flag("did not converge");
}

/** @param {Model} model */
export function statusLine(model) {
  if (!model.get("options").status) return null;
  const text = el("span", { role: "status" });
  const stop = button("Stop", () => model.send({ op: "stop" }));
  const line = el("div", { class: "eirm-status" }, text, stop);
  watch(model, ["status"], () => {
    const status = model.get("status");
    const calm = status.busy ? "Fitting the other models…" : "✓ The fit is up to date.";
    text.textContent = status.alarm ? `⚠ ${status.text}` : status.text || calm;
    line.classList.toggle("eirm-alarm", status.alarm);
    stop.hidden = !status.busy;
  });
  return line;
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} attributes
 * @param {...any} children
 */
export function svg(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  fill(node, ...children);
  return node;
}

export function region(name, label) {
  return el("div", { class: name, role: "region", "aria-label": label, tabindex: 0 });
}
