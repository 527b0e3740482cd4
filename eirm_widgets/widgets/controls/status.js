import { mount, statusLine } from "../shared/dom.js";
import "../shared/base.css";

/** @type {Widget} */
export default {
  render({ model, el: host }) {
    mount(host, "eirm-status-view", statusLine(model));
  },
};
