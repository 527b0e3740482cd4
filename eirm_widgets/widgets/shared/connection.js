// Wraps every widget. A widget that has lost its kernel says so, and takes no input.
// This goes by the page's connection, never by how long a reply takes: a busy kernel is not lost.

import { el } from "./dom.js";
import "./connection.css";

const CONNECTION_NOTICES = {
  notebook: {
    lost: "This widget has lost its kernel, and takes no input. Run the notebook's cells again.",
    offline:
      "This widget cannot reach its kernel, and takes no input until it can. " +
      "If Jupyter has stopped, start it and run the notebook's cells again.",
  },
  app: {
    lost: "This page has lost its kernel, and takes no input. Reload it, and open your saved study.",
    offline:
      "This page cannot reach its kernel, and takes no input until it can. " +
      "If the app has stopped, start it again and open your saved study.",
  },
};

/**
 * Returns a function that gives "lost", "offline" or, when all is well, null.
 * @param {Model} model
 */
function watchKernel(model, signal) {
  // Jupyter's manager has the kernel, though anywidget's types leave it out.
  const kernel = /** @type {any} */ (model.widget_manager)?.kernel;
  // anywidget hides a widget's own comm. Its layout has one in the same kernel.
  const layout = model.get("layout");
  let lost = false;
  const isLost = () =>
    (lost ||=
      layout?.comm_live === false ||
      kernel?.isDisposed ||
      kernel?.hasComm?.(layout.model_id) === false);

  // A restart from another tab, or while this one was offline, leaves the page's comms as they were.
  const onMessage = (_, { header }) => (lost ||= header.msg_type === "shutdown_reply");
  const onConnection = async (_, status) => {
    if (status !== "connected" || isLost()) return;
    const reply = await kernel.requestCommInfo({ target_name: "jupyter.widget" }).catch(() => null);
    if (reply?.content.status === "ok") lost ||= !(layout.model_id in reply.content.comms);
  };
  kernel?.iopubMessage?.connect(onMessage);
  kernel?.connectionStatusChanged?.connect(onConnection);
  signal.addEventListener("abort", () => {
    kernel?.iopubMessage?.disconnect(onMessage);
    kernel?.connectionStatusChanged?.disconnect(onConnection);
  });

  return () => {
    if (isLost()) return "lost";
    return ["connecting", "disconnected"].includes(kernel?.connectionStatus) ? "offline" : null;
  };
}

// The outermost box is shut, with the figures in it. The first of its widgets to notice does that.
function shutOnTrouble(host, trouble, signal) {
  const notices = CONNECTION_NOTICES[document.body.dataset.voila ? "app" : "notebook"];
  const notice = el("div", { class: "eirm-kernel-notice", role: "alert" });
  /** @type {HTMLElement | null} */
  let shut = null;
  function reopen() {
    if (!shut) return;
    notice.remove();
    shut.inert = false;
    shut = null;
  }
  const timer = setInterval(() => {
    const state = trouble();
    if (!state) return reopen();
    if (!shut) {
      let box = host;
      while (box.parentElement?.classList.contains("jupyter-widgets")) box = box.parentElement;
      if (box.inert || !box.isConnected) return;
      box.inert = true;
      box.before(notice);
      shut = box;
    }
    const text = `⚠ ${notices[state]}`;
    if (notice.textContent !== text) notice.textContent = text;
  }, 250);
  signal.addEventListener("abort", () => {
    clearInterval(timer);
    reopen();
  });
}

/**
 * Starts to watch a model's kernel, and gives the `render` for that model's views.
 * @param {Widget} widget
 * @returns {(context: import("@anywidget/types").InitializeProps) => Widget["render"]}
 */
export const withConnection = (widget) => (started) => {
  const trouble = watchKernel(started.model, started.signal);
  return (context) => {
    const { model, el: host, signal } = context;
    shutOnTrouble(host, trouble, signal);
    // A closed comm throws, and a figure still reports its size.
    /** @type {typeof model.send} */
    const send = (...message) => {
      if (trouble() !== "lost") model.send(...message);
    };
    return widget.render({ ...context, model: { ...model, send } });
  };
};
