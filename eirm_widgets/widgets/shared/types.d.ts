// link.js adopts an imported style sheet.
declare module "*.css";

type Model = import("@anywidget/types").AnyModel;

/** A control's element, and a function that shows a value in it. */
// biome-ignore lint/suspicious/noExplicitAny: each kind of control takes its own kind of value
type Control = [HTMLElement, (value: any) => void];

/** The default export of a widget's script. */
interface Widget {
  render: import("@anywidget/types").Render;
}
