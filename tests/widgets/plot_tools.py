"""Use a plot as the browser would, and read what it has drawn."""

from itertools import combinations

import bqplot
import numpy as np

from eirm_widgets.widgets.plots.label_layout import LINE_HEIGHT, text_width


def use(plot, control, value=None):
    plot.frame._handle_custom_msg({"name": control, "value": value}, [])


def click(mark, index):
    mark._handle_custom_msg({"event": "element_click", "data": {"index": index}}, [])


def key_texts(plot):
    return [entry["text"] for entry in plot.frame.key]


def control_names(plot):
    return [control["name"] for control in plot.frame.controls]


def labels(plot):
    marks = [mark for mark in plot.figure.marks if isinstance(mark, bqplot.Label)]
    return [text for mark in marks for text in mark.text.tolist()]


def colliding_labels(plot):
    mark = plot.canvas.names
    centres = plot.canvas.to_pixels(mark.x, mark.y)
    halves = np.array([(text_width(text), LINE_HEIGHT) for text in mark.text]) / 2
    return [
        (mark.text[a], mark.text[b])
        for a, b in combinations(range(len(centres)), 2)
        if (np.abs(centres[a] - centres[b]) < halves[a] + halves[b] - 0.01).all()
    ]


def record_messages(plot, monkeypatch):
    """A list that gains each of the plot's widgets whenever it sends a message."""
    senders = []
    figure = plot.figure
    for widget in [plot.frame, figure, *figure.marks, *figure.axes]:
        monkeypatch.setattr(widget, "_send", lambda *_, w=widget, **__: senders.append(w))
    return senders
