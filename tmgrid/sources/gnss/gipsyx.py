"""GipsyX's time-dependent parameters (tdp): lines of time, nominal value, estimate, error and name."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.core.zones import gps_to_utc
from tmgrid.sources.archives import Member
from tmgrid.sources.gnss.rows import Position, Rows, Solution, geodetic, text_of
from tmgrid.sources.tables import dates

_J2000 = np.array("2000-01-01T12:00", "M8[ms]")  # in GPS time
_LINE = rb"(?m)(?:^|\r) *-?[\d.]+(?: +[-+\d.eE]+){3} +\.(?:Station|Satellite)\."
_WANTED = r"\.Station\.(?P<station>[^.\s]+)\.(?P<parameter>Trop\.(?:Dry|Wet)Z|State\.Pos\.[XYZ])$"
_DRY, _WET, _AXES = "Trop.DryZ", "Trop.WetZ", ["State.Pos.X", "State.Pos.Y", "State.Pos.Z"]


def recognises(member: Member) -> bool:
    return bool(re.search(_LINE, member.head(4000)))


def _parameters(label: str, text: str) -> pd.DataFrame:
    rows = Rows.of_block(label, text, 0, None, 5)
    names = pc.extract_regex(rows.column(4), _WANTED)
    rows, names = rows.filter(names.is_valid()), names.drop_null()
    return pd.DataFrame(
        {
            "station": names.field("station").to_pandas(),
            "parameter": names.field("parameter").to_pandas(),
            "time": rows.checked(dates.after(_J2000, rows.numbers(0))),
            "value": rows.numbers(2),
            "sigma": rows.sigmas(3),
        }
    )


def _positions(parameters: pd.DataFrame) -> dict[str, Position]:
    last = parameters.groupby(["station", "parameter"])["value"].last().unstack().reindex(columns=_AXES)
    return {station: position for station, *axes in last.itertuples() if (position := geodetic(*axes))}


def read(member: Member) -> Solution:
    text = text_of(member)
    if not re.search(r"(\n|\.[XYZ]|WetZ|DryZ|Bias|East|North)\s*$", text[-100:]):
        raise DamagedFileError(f"{member.label}: its last line is cut short")
    parameters = _parameters(member.label, text).drop_duplicates(["station", "parameter", "time"], keep="last")
    wet, dry = (parameters[parameters["parameter"] == name].sort_values("time", kind="stable") for name in (_WET, _DRY))
    if wet.empty or dry.empty:
        raise InputError(f"{member.label}: has no total delay, which needs both {_WET} and {_DRY}")
    both = pd.merge_asof(wet, dry, on="time", by="station", suffixes=("", "_dry"))  # a constant may be printed once
    columns = {
        "time": gps_to_utc(both["time"].to_numpy("M8[ms]")),
        "ztd": (both["value"] + both["value_dry"]).to_numpy().round(8),
        "ztd_sigma": both["sigma"].to_numpy().round(8),
    }
    return Solution(pa.array(both["station"].tolist(), pa.string()), columns, _positions(parameters))
