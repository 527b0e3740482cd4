import { button, el, fill, mount, saveFile, watch } from "../shared/dom.js";
import "../shared/base.css";
import "./export_panel.css";

const TITLES = {
  "": "All the main tables",
  comparison: "Fit of each model",
  tests: "Likelihood-ratio tests",
  effects: "Effects",
  variances: "Variances",
  steps: "Step difficulties",
  parameters: "Item parameters",
  item_fit: "Item fit",
  scores: "Persons' scores",
  q_matrix: "Q-matrix",
  agreement: "Agreement with free steps",
  curves: "Every item's curves",
  item_curves: "The selected item's curves",
  information: "Test information",
};

/** @type {Widget} */
export default {
  render({ model, el: host }) {
    const ticket = String(Math.random());
    model.on("msg:custom", (message, buffers) => {
      if (message.ticket === ticket) saveFile(message.name, buffers, "application/octet-stream");
    });

    const buttons = new Map();
    function download(label, ending, menu) {
      const ask = () =>
        made.ariaDisabled !== "true" &&
        model.send({ op: "download", ending, ticket, what: menu?.value || null });
      const made = button(label, ask);
      buttons.set(ending, made);
      return made;
    }
    const row = (title, hint, ...controls) =>
      el(
        "div",
        { class: "eirm-offer", role: "group", "aria-label": title },
        el("b", {}, title),
        el("div", { class: "eirm-toolbar" }, controls),
        el("span", { class: "eirm-muted" }, hint),
      );

    const tables = el("select", { "aria-label": "Table", onchange: enable });
    const figures = el("select", { "aria-label": "Figure" });
    const text = el("span", { role: "status" });
    const stop = button("Stop", () => model.send({ op: "stop" }));
    const line = el("div", { class: "eirm-status" }, text, stop);
    mount(
      host,
      "eirm-export",
      row(
        "Study",
        "The data, Q-matrix, model and baseline, to open again later.",
        download("Save study", "eirm"),
      ),
      row(
        "Report",
        "One page: methods, comparison, effects, figures and caveats.",
        download("HTML report", "html"),
      ),
      row(
        "Script",
        "Repeats the analysis. It holds your answers, without IDs.",
        download("Python script", "py"),
      ),
      row(
        "Tables",
        "CSV holds one table. CSV and Excel are not rounded.",
        tables,
        download("CSV", "csv", tables),
        download("Excel", "xlsx", tables),
        download("LaTeX", "tex", tables),
      ),
      row(
        "Figures",
        "Sized for a page, and readable in grey.",
        figures,
        download("SVG", "svg", figures),
        download("PNG", "png", figures),
      ),
      line,
    );
    buttons.get("eirm").classList.add("eirm-primary");

    function enable() {
      const { busy, alarm, text: said } = model.get("progress");
      const { stale } = model.get("offer");
      for (const [ending, each] of buttons) {
        const needsFit =
          ending !== "eirm" &&
          !(["csv", "xlsx", "tex"].includes(ending) && tables.value === "q_matrix");
        each.ariaDisabled = Boolean(
          busy || (stale && needsFit) || (ending === "csv" && !tables.value),
        );
      }
      text.textContent = alarm
        ? `⚠ ${said}`
        : stale && !busy
          ? "This model has no fit yet. You can still save the study and its Q-matrix."
          : said;
      line.hidden = !text.textContent;
      line.classList.toggle("eirm-alarm", Boolean(alarm));
      stop.hidden = !busy;
    }
    function offer(menu, names) {
      const before = menu.value;
      fill(
        menu,
        names.map((name) => el("option", { value: name, selected: name === before }, TITLES[name])),
      );
    }
    watch(model, ["offer"], () => {
      offer(tables, ["", ...model.get("offer").tables]);
      offer(figures, model.get("offer").figures);
      enable();
    });
    watch(model, ["progress"], enable);
  },
};
