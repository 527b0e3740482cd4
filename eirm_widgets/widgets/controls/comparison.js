// The tables of fits and of likelihood-ratio tests.

import { button, convergence, el, fixed, pValue } from "../shared/dom.js";

function dataTable(caption, note, headings, rows) {
  return el(
    "table",
    { class: "eirm-table" },
    el("caption", {}, el("b", {}, caption), " ", el("span", { class: "eirm-muted" }, note)),
    el(
      "thead",
      {},
      el(
        "tr",
        {},
        headings.map((name) => el("th", { scope: "col" }, name)),
      ),
    ),
    el("tbody", {}, rows),
  );
}

function variance({ variance, fixedVariance, groupVariances, traitVariances }) {
  if (variance === null) return el("td", { title: "Conditional ML estimates none" }, "–");
  if (traitVariances || groupVariances) {
    return el(
      "td",
      { title: `The average of ${traitVariances ?? groupVariances}` },
      fixed(variance),
      "*",
    );
  }
  return fixedVariance
    ? el("td", { class: "eirm-muted", title: "Fixed, as the slopes set the scale" }, "1")
    : el("td", {}, fixed(variance));
}

export function fitsTable({ rows, unasked, shared, n }, chosen, fitAll) {
  const lowest = (key) => Math.min(...rows.filter((fit) => fit.converged).map((fit) => fit[key]));
  const criterion = (fit, key) =>
    el("td", { class: fit[key] === lowest(key) && "eirm-lowest" }, fixed(fit[key]));
  const figures = (fit) => [
    el("td", {}, fit.n_params),
    variance(fit),
    el("td", {}, fixed(fit.deviance)),
    criterion(fit, "aic"),
    criterion(fit, "bic"),
  ];
  const absence = ({ failure }) =>
    el(
      "td",
      { colspan: 5, class: "eirm-absent", title: failure },
      failure ? `⚠ ${failure}` : "Not fitted yet",
    );
  const lines = rows.map((fit) =>
    el(
      "tr",
      { "aria-current": fit.name === chosen },
      el("th", { scope: "row" }, fit.label, " ", "deviance" in fit && convergence(fit)),
      "deviance" in fit ? figures(fit) : absence(fit),
    ),
  );
  const headings = ["Model", "Parameters", "σ²", "Deviance", "AIC", "BIC"];
  const offer = el("td", { colspan: 6, class: "eirm-offer" }, [
    button(`Fit the models with slopes too: ${unasked.join(", ")}`, fitAll),
  ]);
  if (unasked.length) lines.push(el("tr", {}, offer));
  const all = shared.length ? `all with ${shared.join(" + ")}; ` : "";
  const over = rows.some((fit) => fit.traitVariances) ? "traits" : "groups";
  const averaged = rows.some((fit) => fit.traitVariances || fit.groupVariances);
  const pooled = averaged ? `; * the ${over}' average` : "";
  const note = `${all}lowest underlined; BIC with n = ${n} persons${pooled}`;
  return dataTable("Fit", note, headings, lines);
}

export function testsTable({ tests, weighted }, label) {
  const lines = tests.map((test) =>
    el(
      "tr",
      { "aria-current": [test.restricted, test.general].includes(label) },
      el("th", { scope: "row" }, `${test.restricted} within ${test.general}`),
      [fixed(test.chi2), test.df].map((text) => el("td", {}, text)),
      el("td", {}, pValue(test.p), test.boundary && "†"),
    ),
  );
  const reason = weighted
    ? "None, as a weighted deviance is no likelihood."
    : "No nested pair of converged fits.";
  const none = el("tr", {}, el("td", { colspan: 4, class: "eirm-no-tests" }, reason));
  const headings = ["Nested pair", "χ²", "df", "p"];
  const edge = tests.some(({ boundary }) => boundary) ? "; † on a boundary" : "";
  const note = `a small p rejects the first of the pair${edge}`;
  return dataTable("Likelihood-ratio tests", note, headings, lines.length ? lines : none);
}
