import { button, el, mount, watch } from "../shared/dom.js";
import "../shared/base.css";
import "./code.css";

/** @type {Widget} */
export default {
  render({ model, el: host }) {
    const code = el("pre", { tabindex: 0, role: "region", "aria-label": "Python code" });
    const copy = button("Copy", () => {
      // navigator.clipboard is missing on plain http, which computer labs often use.
      getSelection()?.selectAllChildren(code);
      if (document.execCommand("copy")) copy.textContent = "✓ Copied";
    });
    const hint = el(
      "span",
      { class: "eirm-muted" },
      "Run this to get the same fit, edits included.",
    );
    mount(host, "eirm-code", el("div", { class: "eirm-toolbar" }, hint, copy), code);
    watch(model, ["code"], () => {
      code.textContent = model.get("code");
      copy.textContent = "Copy";
    });
  },
};
