import { arrowKeys, button, el, fill, mount, watch } from "../shared/dom.js";
import "../shared/base.css";
import "./tabs.css";
import "./workbench.css";

/** @type {Widget} */
export default {
  render({ model, el: host }) {
    const choose = (tab) => {
      model.set("selected", tab.value);
      model.save_changes();
    };
    const tabs = model
      .get("titles")
      .map((title) =>
        button(title, (event) => choose(event.target), { role: "tab", class: null, value: title }),
      );
    const list = el("div", { role: "tablist", "aria-label": "Workbench panels" }, tabs);
    const caption = el("span", { class: "eirm-muted" });
    const more = el("select", {
      "aria-label": "More views",
      onchange: () => choose(more.selectedOptions[0]),
    });
    arrowKeys(list, "[role=tab]", choose);
    mount(host, "eirm-tabs", list, more, caption);
    watch(model, ["further", "absent"], () => {
      const titles = model.get("further").filter((title) => !model.get("absent").includes(title));
      const options = titles.map((title) => el("option", { value: title }, title));
      fill(more, el("option", { value: "", hidden: true }, "More"), options);
      more.hidden = !options.length;
    });
    watch(model, ["selected", "caption", "further", "absent"], () => {
      const selected = model.get("selected");
      const further = model.get("further").includes(selected);
      caption.textContent = model.get("caption");
      more.value = further ? selected : "";
      more.classList.toggle("eirm-open", further);
      for (const tab of tabs) {
        tab.ariaSelected = tab.value === selected;
        tab.tabIndex = tab.value === selected || (further && tab === tabs[0]) ? 0 : -1;
      }
    });
  },
};
