// Loads what bundle.py packed. anywidget runs this from a blob, so it can import no file itself.

/** @typedef {CSSStyleSheet & { eirm?: { rank: string, text: string } }} Sheet */

/**
 * The page holds each sheet once, in one order whichever widget came first: Jupyter's own, the
 * shared ones, then the rest by name. Cascade layers would lose to every rule of Jupyter's.
 * @param {string} name
 * @param {string} text
 */
function adoptSheet(name, text) {
  const rank = `${name.startsWith("shared/") ? 0 : 1} ${name}`;
  /** @type {Sheet[]} */
  const adopted = [...document.adoptedStyleSheets];
  if (adopted.some(({ eirm }) => eirm?.rank === rank && eirm.text === text)) return;
  const sheet = Object.assign(new CSSStyleSheet(), { eirm: { rank, text } });
  sheet.replaceSync(text);
  const others = adopted.filter(({ eirm }) => eirm?.rank !== rank);
  const next = others.findIndex(({ eirm }) => eirm && eirm.rank > rank);
  document.adoptedStyleSheets = others.toSpliced(next < 0 ? others.length : next, 0, sheet);
}

/**
 * @param {Record<string, string>} sources Each file by its name, after the files that it imports.
 * @param {string} entry The module whose default export is the widget.
 */
async function load(sources, entry) {
  /** @type {Record<string, string>} */
  const urls = {};
  for (const [name, source] of Object.entries(sources)) {
    if (name.endsWith(".css")) {
      adoptSheet(name, source);
      continue;
    }
    const code = source
      .replace(/^import "eirm:.+\.css";$/gm, "")
      .replace(/"eirm:(.+)";$/gm, (_, imported) => `"${urls[imported]}";`);
    const named = `${code}//# sourceURL=eirm-widgets/${name}`;
    urls[name] = URL.createObjectURL(new Blob([named], { type: "text/javascript" }));
  }
  const [widget, { withConnection }] = await Promise.all([
    import(urls[entry]),
    import(urls["shared/connection.js"]),
  ]);
  for (const url of Object.values(urls)) URL.revokeObjectURL(url);
  return withConnection(widget.default);
}

/**
 * Only `render` waits for the modules. anywidget drops every later message to a widget that takes
 * over two seconds to start, as it may on a busy machine.
 * @param {Parameters<typeof load>} packed
 * @returns {import("@anywidget/types").AnyWidget}
 */
export function link(...packed) {
  /** @type {Promise<import("@anywidget/types").Render>} */
  let started;
  return {
    initialize(context) {
      started = load(...packed).then((start) => start(context));
    },
    async render(context) {
      const render = await started;
      if (!context.signal.aborted) return render(context);
    },
  };
}
