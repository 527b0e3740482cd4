import { button, el, mount, redraw, watch } from "../shared/dom.js";
import { fileControls, menu, roleMenus, textBox } from "./loader_files.js";
import { auditTable, codesTable, count, previewTable, tick } from "./loader_tables.js";
import "../shared/base.css";
import "./loader.css";

const PIECE = 2 ** 20;
const SCALES = {
  found: "Work it out from the numbers",
  shared: "One scale, in this order",
  own: "This order, each item its own range",
  listed: "As chosen for each item",
};

function section(title, hint, ...children) {
  return el(
    "section",
    {},
    el("p", {}, el("b", {}, title), el("span", { class: "eirm-muted" }, ` ${hint}`)),
    children,
  );
}

/** @type {Widget} */
export default {
  render({ model, el: host }) {
    const { sets, endings, most, titles, menus } = model.get("options");
    const progress = el("span", { role: "status", class: "eirm-muted" });
    const stop = button("Stop", () => model.send({ op: "stop" }), { hidden: true });
    /** @type {((reply: { refused: boolean }) => void) | undefined} */
    let answer;
    let queue = Promise.resolve({ refused: false });
    model.on("msg:custom", (reply) => {
      progress.textContent = "";
      stop.hidden = true;
      answer?.(reply);
    });
    // One request at a time: each builds on what the last one left.
    const ask = (request, doing = "Reading…", buffers = []) =>
      (queue = queue.then(
        () =>
          new Promise((resolve) => {
            progress.textContent = doing;
            stop.hidden = false;
            answer = resolve;
            model.send(request, undefined, buffers);
          }),
      ));
    const choose = (choices) => ask({ op: "choose", ...choices });

    async function send(kind, file) {
      const { name, size } = file;
      for (let offset = 0; offset === 0 || offset < size; offset += PIECE) {
        // Of a file that is too large, only the name and size go, to be refused.
        const pieces = size > most ? [] : [await file.slice(offset, offset + PIECE).arrayBuffer()];
        const doing =
          offset + PIECE < size ? `Uploading, ${Math.round((100 * offset) / size)}%` : "Reading…";
        if ((await ask({ op: "upload", kind, name, size, offset }, doing, pieces)).refused) return;
      }
    }
    /** @type {Promise<unknown>} */
    let uploads = Promise.resolve();
    function uploader(kind, label, accept) {
      const input = el("input", { type: "file", accept, hidden: true, "data-kind": kind });
      input.addEventListener("change", () => {
        const [file] = input.files ?? [];
        input.value = "";
        const failed = () => (progress.textContent = `The browser could not read '${file.name}'.`);
        if (file) uploads = uploads.then(() => send(kind, file)).catch(failed);
      });
      return [button(label, () => input.click()), input];
    }

    function codesSection(content) {
      const { scale, missing } = content.choices;
      const entries = Object.entries(SCALES).filter(([key]) => key !== "listed" || key === scale);
      const add = (text) => text && ask({ op: "add_code", text });
      return section(
        titles.categories,
        content.codes.some(({ code, placed }) => !placed && !missing.includes(code))
          ? "Place the labels, the lowest first."
          : "",
        codesTable(content, choose),
        el(
          "div",
          { class: "eirm-toolbar" },
          menu("Scale", entries, scale, (value) => choose({ scale: value })),
          textBox("Add a code", "", "unused", add),
        ),
      );
    }

    // A cause, and a button for each way to settle it.
    function question({ text, cures }, attributes) {
      const buttons = cures.map(({ when, label, choices }) =>
        el(
          "span",
          {},
          when && `${when}: `,
          button(label, () => choose(choices), { "data-key": `${when} ${label}` }),
        ),
      );
      return el(
        "div",
        { class: "eirm-status eirm-alarm eirm-question" },
        el("span", attributes, `⚠ ${text}`),
        cures.length > 0 && el("div", {}, buttons),
      );
    }

    // Names that tell no time are read in the order of the alphabet, which may be wrong.
    function levelOrder(orders, [facet, levels]) {
      const entries = levels.map((level) => [level, level]);
      const menus = levels.map((level, at) => {
        const put = (picked) => {
          const order = levels.filter((each) => each !== picked).toSpliced(at, 0, picked);
          choose({ facet_order: { ...orders, [facet]: order } });
        };
        return menu(`Level ${at + 1} of ${facet}`, entries, level, put, at ? "then" : "");
      });
      return el("div", { class: "eirm-toolbar" }, el("b", {}, `Order of ${facet}`), menus);
    }

    function verdict(content) {
      const open = button(
        "Open the workbench",
        () => content.ready && ask({ op: "open" }, "Fitting…"),
        {
          class: "eirm-button eirm-primary",
          "aria-disabled": !content.ready,
          "data-key": "open",
        },
      );
      const scoring = "Score as right or wrong";
      const marked = content.marked.map(({ choice, text }) =>
        button(`${text} ✕`, () => choose({ [choice]: {} }), {
          "aria-label": `Clear ${text}`,
          title: "Clear",
        }),
      );
      return [
        el(
          "div",
          { class: "eirm-verdict" },
          open,
          content.fault
            ? question(content.fault, { role: "alert" })
            : el(
                "div",
                { class: "eirm-status" },
                el("span", {}, el("b", {}, `${content.headline}. `), content.notes.join(" ")),
              ),
        ),
        content.variables?.length > 0 &&
          el(
            "p",
            { class: "eirm-variables" },
            content.variables.map(([kind, names]) =>
              el("span", {}, el("span", { class: "eirm-muted" }, `${kind}: `), `${names}. `),
            ),
          ),
        Object.entries(content.orders ?? {}).map((each) => levelOrder(content.orders, each)),
        (content.doubts ?? []).map((doubt) => question(doubt)),
        el(
          "div",
          { class: "eirm-toolbar" },
          marked,
          content.keyed &&
            el(
              "label",
              {},
              tick(scoring, content.choices.score, (score) => choose({ score })),
              scoring,
              el(
                "span",
                { class: "eirm-muted" },
                "Untick to keep the options, for the nominal and nested logit models.",
              ),
            ),
          model.get("opened") &&
            el(
              "span",
              { class: "eirm-muted" },
              "This replaces the study below. Save it first if you need it.",
            ),
        ),
      ];
    }

    function details(content) {
      const files = fileControls(content, { titles, menus, ask, choose });
      if (content.fault && !content.preview) return [...files, ...verdict(content)];
      if (!content.preview) {
        const welcome =
          "Upload the answers, with a row per person or per answer, as CSV, Excel, SPSS or " +
          `Stata (up to ${most / 1e6} MB). An item table is optional: a row per item, a column per property.`;
        return [...files, el("p", { class: "eirm-welcome eirm-muted" }, welcome)];
      }
      const [rows, columns] = content.preview.size;
      const picking = content.columns && !content.choices.item;
      const size = `${count(rows)} rows × ${count(columns)} columns.`;
      const hint = picking ? `${size} The ticked columns are the “${titles.columns}”.` : size;
      const flagged = content.audit?.filter((row) => row.flags).length;
      const audit = content.audit
        ? section(
            "Audit",
            `${flagged || "No"} item${flagged === 1 ? "" : "s"} flagged.`,
            auditTable(content, choose),
          )
        : section("Audit", "It appears once the answers can be read.");
      return [
        ...files,
        section("Preview", hint, previewTable(content, choose)),
        content.columns && roleMenus(content, titles, choose),
        el(
          "div",
          { class: "eirm-pair" },
          content.codes?.length > 0 && codesSection(content),
          audit,
        ),
        ...verdict(content),
      ];
    }

    const picker = el("span");
    const refusal = el("div", { class: "eirm-status eirm-alarm", role: "alert" });
    const body = el("div");
    const sources = el(
      "div",
      { class: "eirm-toolbar" },
      uploader("answers", "Upload answers…", endings.join()),
      uploader("items", "Upload item table…", endings.join()),
      uploader("study", "Open a saved study…", ".eirm"),
      picker,
      progress,
      stop,
    );
    const form = el("div", {}, sources, refusal, body);
    const title = el("b");
    const fold = button("", () => {
      model.set("folded", !model.get("folded"));
      model.save_changes();
    });
    const bar = el("div", { class: "eirm-toolbar" }, title, fold);
    mount(host, "eirm-loader", bar, form);

    watch(model, ["content", "opened"], () => {
      const content = model.get("content");
      const entries = [[null, "choose…"], ...sets.map((name) => [name, name.replaceAll("_", " ")])];
      redraw(
        picker,
        menu("Or a bundled set", entries, content.set, (name) => name && ask({ op: "pick", name })),
      );
      redraw(body, ...details(content));
    });
    watch(model, ["refusal", "opened", "folded"], () => {
      const folded = model.get("folded");
      const hadFocus = form.contains(document.activeElement);
      refusal.textContent = `⚠ ${model.get("refusal")} Nothing was changed.`;
      refusal.hidden = !model.get("refusal");
      title.textContent = model.get("opened");
      bar.hidden = !model.get("opened");
      form.hidden = folded;
      fold.textContent = folded ? "Change data" : "Hide";
      fold.ariaExpanded = String(!folded);
      if (folded && hadFocus) fold.focus();
    });
  },
};
