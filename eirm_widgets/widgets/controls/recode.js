// The form that recodes a person variable. `send` takes the name of an edit, and its arguments.

import { button, el, flag } from "../shared/dom.js";
import { asChoices, form, namedMenu } from "./popup.js";

const personsHave = (n) => `${n.toLocaleString("en")} ${n === 1 ? "person has" : "persons have"}`;
const namedButton = (label, onclick, attributes) =>
  button(label, onclick, { name: label, ...attributes });

// A text box whose button is pressed by Enter too.
function entry(name, value, label, onsubmit) {
  const box = el("input", {
    type: "text",
    name,
    value,
    "aria-label": name,
    required: true,
    size: 9,
  });
  return form(
    () => onsubmit(box.value),
    el("button", { class: "eirm-button", name: label }, label),
    box,
  );
}

function recodeLines(variable, send) {
  const { numeric, values, absent, words } = variable;
  const counted = values.map(([value, times]) => [
    value,
    `${value} (${times.toLocaleString("en")})`,
  ]);
  const kinds = [
    ["make_categorical", "Categories"],
    ["make_numeric", "A number"],
  ];
  const kind = namedMenu("Treat as", kinds, kinds[+numeric][0], false, () => send(kind.value));
  kind.options[1].disabled = words?.length > 0;
  const someWords = !numeric && words.length > 0 && words.length < variable.levels;
  const summary = numeric
    ? variable.range && `${variable.range.join(" to ")}, mean ${variable.mean}`
    : `${variable.levels} levels${someWords ? `; not numbers: ${words.join(", ")}` : ""}`;
  const reference = ({ target }) => send("set_reference", { level: target.value });
  // A menu alone would mark each code that the arrow keys pass.
  const codes = namedMenu("Missing code", [["", "choose…"], ...counted], "", false);
  const { doubt, codes: doubted } = variable;
  return [
    doubt && [
      "In doubt",
      [
        el("span", { class: "eirm-whole-line" }, flag(doubt)),
        doubted.length > 0 &&
          namedButton(`Mark ${doubted.join(", ")} as missing`, () =>
            send("mark_missing", { codes: doubted }),
          ),
        namedButton(numeric ? "Keep every value" : "Keep them as categories", () =>
          send("keep_values"),
        ),
      ],
    ],
    ["Treat as", [kind, el("small", {}, summary)]],
    numeric
      ? ["Zero point", entry("Centre", variable.mean, "Centre at", (at) => send("centre", { at }))]
      : ["Reference", namedMenu("Reference", counted, variable.reference, false, reference)],
    [
      "Missing code",
      [
        codes,
        namedButton("Mark as missing", () =>
          codes.value ? send("mark_missing", { codes: [codes.value] }) : codes.focus(),
        ),
      ],
    ],
    absent > 0 && [
      "No value",
      [
        el("span", { class: "eirm-whole-line" }, flag(`${personsHave(absent)} no value.`)),
        namedButton("Leave them out", () => send("leave_out")),
        !numeric &&
          entry("Their level", "unknown", "Give them the level", (level) =>
            send("give_level", { level }),
          ),
      ],
    ],
  ].filter(Boolean);
}

export function recodeForm(op, { names, name, variable, refusal, canUndo }, send) {
  const pick = ({ target }) => send({ op: "show_variable", name: target.value });
  const lines =
    variable && recodeLines(variable, (edit, given) => send({ op, edit, name, ...given }));
  return [
    namedMenu("Recode", [["", "choose…"], ...asChoices(names)], name, false, pick),
    variable &&
      namedButton("Undo", () => canUndo && send({ op: "undo" }), {
        "aria-label": "Undo the last edit",
        "aria-disabled": !canUndo,
      }),
    !variable && el("small", {}, "Mend a variable, or set its reference or centre."),
    lines &&
      el(
        "div",
        { class: "eirm-recode" },
        lines.map(([title, inputs]) => [
          el("span", { class: "eirm-muted" }, title),
          el("div", {}, inputs),
        ]),
      ),
    refusal && el("span", { role: "alert", class: "eirm-whole-line" }, flag(refusal)),
  ];
}
