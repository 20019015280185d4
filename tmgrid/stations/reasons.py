"""Why a GNSS epoch gives no water vapour, and what the user can do about it."""

import numpy as np

NO_POSITION, NO_PRESSURE, NO_TEMPERATURE = "no position", "no pressure", "no temperature for the Tm model"
ADVICE = {
    NO_POSITION: "list the station, with lat, lon and height, in a table given with --stations",
    NO_PRESSURE: "it comes from a column ps, from --met, or from --recipe",
    NO_TEMPERATURE: "it comes from a column ts, from --met, or from --recipe",
}


class Reasons:
    """The first reason that each row meets."""

    def __init__(self, rows: int) -> None:
        self.codes, self.texts = np.zeros(rows, np.int8), [""]

    def add(self, text: str, rows: np.ndarray) -> None:
        """`rows` is a mask."""
        self.codes[rows & self.usable] = len(self.texts)
        self.texts.append(text)

    @property
    def usable(self) -> np.ndarray:
        return self.codes == 0
