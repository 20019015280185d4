"""Looking at figures."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text


def colour_at(figure, lon, lat):
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    x, y = figure.axes[0].transData.transform((lon, lat))
    return tuple(np.asarray(canvas.buffer_rgba())[::-1][int(y), int(x), :3].tolist())


def texts_of(figure):
    figure.draw_without_rendering()
    return "\n".join(text.get_text() for text in figure.findobj(Text) if text.get_visible())
