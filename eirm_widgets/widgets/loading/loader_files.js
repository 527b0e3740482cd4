// The loader's controls for how its files are read. Each sets one keyword of the readers.

import { button, el } from "../shared/dom.js";

const ENCODINGS = {
  "utf-8": "Unicode (UTF-8)",
  "utf-16": "Unicode (UTF-16)",
  cp1252: "Western (Windows-1252)",
  macintosh: "Western (Mac)",
  cp1250: "Central European (Windows-1250)",
  cp1257: "Baltic (Windows-1257)",
  cp1251: "Cyrillic (Windows-1251)",
  cp1253: "Greek (Windows-1253)",
  cp1254: "Turkish (Windows-1254)",
  cp1255: "Hebrew (Windows-1255)",
  cp1256: "Arabic (Windows-1256)",
  cp874: "Thai (Windows-874)",
  cp1258: "Vietnamese (Windows-1258)",
  gbk: "Chinese, simplified (GBK)",
  big5: "Chinese, traditional (Big5)",
  cp932: "Japanese (Shift JIS)",
  cp949: "Korean (Windows-949)",
};
const AUTOMATIC = [null, "automatic"];

// The entries' keys may be of any type.
export function menu(label, entries, value, onchange, caption = label) {
  const options = entries.map(([key, text]) =>
    el("option", { value: `${key ?? ""}`, selected: key === (value ?? null) }, text),
  );
  const chosen = ({ target }) => onchange(entries[target.selectedIndex][0]);
  const select = el(
    "select",
    { "aria-label": label, "data-key": label, onchange: chosen },
    options,
  );
  return el("label", {}, el("span", { class: "eirm-muted" }, caption), select);
}

export function textBox(label, value, placeholder, onchange) {
  // Taking a box out of the page fires its change again.
  let sent = value;
  const changed = ({ target }) => {
    if (target.value === sent) return;
    sent = target.value;
    onchange(sent);
  };
  const box = el("input", {
    type: "text",
    value,
    placeholder,
    "aria-label": label,
    "data-key": label,
    onchange: changed,
  });
  return el("label", {}, el("span", { class: "eirm-muted" }, label), box);
}

// [2, 5, 6, 7] is "2, 5-7".
function rowsAsText(rows) {
  if (!rows) return "";
  const spans = [];
  for (const row of rows) {
    if (spans.at(-1)?.[1] === row - 1) spans.at(-1)[1] = row;
    else spans.push([row, row]);
  }
  return (
    spans.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(", ") || "none"
  );
}

export function fileControls({ files, choices, linking }, { titles, menus, ask, choose }) {
  const { answers, items } = files ?? {};
  const setting = (keyword, entries, value) =>
    menu(titles[keyword], entries, value, (picked) => choose({ [keyword]: picked }));
  const name = (title, file) => [
    el("span", { class: "eirm-muted" }, title),
    el("b", {}, file.name),
  ];
  const sheets = (keyword, names, file) =>
    names.length > 1 &&
    setting(
      keyword,
      [...(file ? [] : [[null, "none"]]), ...names.map((each) => [each, each])],
      file && (file.options.sheet ?? names[0]),
    );
  const encodingName = ({ assumed }) =>
    ENCODINGS[assumed.toLowerCase().replace("windows-", "cp")] ?? assumed;
  const encoding = (keyword, file) =>
    file.format !== "workbook" &&
    setting(
      keyword,
      [
        file.assumed ? [null, `assumed: ${encodingName(file)}`] : AUTOMATIC,
        ...Object.entries(ENCODINGS),
      ],
      file.options.encoding,
    );
  const assumption = (keyword, file) =>
    file?.assumed &&
    el(
      "div",
      { class: "eirm-status eirm-alarm" },
      el(
        "span",
        {},
        `⚠ ${file.name} was assumed to be ${encodingName(file)}. If ${file.encoded} should read otherwise, choose its “${titles[keyword]}”.`,
      ),
    );
  const remove = button("Remove", () => ask({ op: "remove_items" }), {
    "aria-label": "Remove the item table",
  });
  const group = (...parts) => el("span", { class: "eirm-file" }, ...parts);
  const lines = [
    answers &&
      group(
        name("Answers", answers),
        sheets("sheet", answers.sheets, answers),
        encoding("encoding", answers),
      ),
    items &&
      group(
        name("Item table", items),
        sheets("items_sheet", items.sheets, items),
        encoding("items_encoding", items),
        remove,
      ),
    // An item table may be on another sheet of the answers' workbook.
    !items && answers && sheets("items_sheet", answers.sheets),
  ];
  const { format, options } = answers ?? {};
  const reading = answers && [
    format === "text" && setting("separator", [AUTOMATIC, ...menus.separator], options.separator),
    format !== "labelled" && setting("header", [AUTOMATIC, ...menus.header], options.header),
    textBox(titles.skip_rows, rowsAsText(options.skip_rows), "such as 2-4", (text) =>
      ask({ op: "skip_rows", text }),
    ),
    setting("decimal", [AUTOMATIC, ...menus.decimal], options.decimal),
    setting("match_case", [AUTOMATIC, ...menus.match_case], choices.match_case),
  ];
  const decided = linking && !choices.assignment ? [null, `automatic: ${linking}`] : AUTOMATIC;
  // A bundled set has it only if its persons met different forms or raters.
  const assignment =
    (answers || linking || choices?.assignment) &&
    el(
      "span",
      { class: "eirm-assignment" },
      setting("assignment", [decided, ...menus.assignment], choices.assignment),
    );
  return [
    el("div", { class: "eirm-toolbar eirm-files" }, lines),
    assumption("encoding", answers),
    assumption("items_encoding", items),
    el("div", { class: "eirm-toolbar eirm-roles" }, reading, assignment),
  ];
}

export function roleMenus({ preview, choices, foundIds }, titles, choose) {
  const columns = preview.names.map((name) => [name, name]);
  const entries = (role) => [
    [null, role === "person" && foundIds ? `${foundIds} (found)` : "none"],
    ...columns,
  ];
  const one = (role) =>
    menu(titles[role], entries(role), choices[role], (name) => choose({ [role]: name }));
  // Once a column is chosen, there is a menu for one more.
  const several = (role) =>
    [...choices[role], null].map((value, at) => {
      const pick = (name) =>
        choose({ [role]: [...new Set(choices[role].toSpliced(at, 1, name))].filter(Boolean) });
      return menu(
        at ? `${titles[role]} ${at + 1}` : titles[role],
        entries(role),
        value,
        pick,
        at ? "and" : titles[role],
      );
    });
  return el(
    "div",
    { class: "eirm-toolbar eirm-roles" },
    several("person"),
    one("item"),
    one("response"),
    several("facets"),
  );
}
