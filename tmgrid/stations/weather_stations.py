"""Which weather readings serve each GNSS station: those of its own name, else the nearest weather station's."""

import logging

import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError
from tmgrid.physics.sphere import arc, cartesian
from tmgrid.sources.gnss.names import match_names, matching_pairs
from tmgrid.sources.tables import with_height

log = logging.getLogger(__name__)

FARTHEST_HEIGHT = 500.0  # m above or below the antenna
_SAME_PLACE = 2.0  # km, as tables round positions
_POSITION = ["lat", "lon", "height"]


def _kilometres(here: pd.DataFrame, there: pd.DataFrame) -> np.ndarray:
    """Row by row, or from one row to all."""
    ends = [cartesian(place["lat"].to_numpy(), place["lon"].to_numpy()) for place in (here, there)]
    return arc(np.linalg.norm(ends[0] - ends[1], axis=-1))


def _named(met: pd.DataFrame, names: pd.Index) -> pd.DataFrame:
    """Readings without a name belong to the only GNSS station, or else go by their position."""
    nameless = met["station"] == ""
    if not nameless.any():
        return met
    if len(names) == 1 and len(met.loc[nameless, ["lat", "lon"]].dropna().drop_duplicates()) <= 1:
        return met.assign(station=met["station"].replace("", names[0]))
    if met.loc[nameless, ["lat", "lon"]].isna().any(axis=None):
        raise InputError(f"the weather readings name no station, but the delays are of {len(names)}; add the column")
    by_position = met["lat"].astype(str) + " " + met["lon"].astype(str)
    return met.assign(station=met["station"].mask(nameless, by_position))


def _own(met: pd.DataFrame, antennas: pd.DataFrame, max_distance: float) -> pd.DataFrame:
    known = met["station"].unique().tolist()
    pairs = [(antenna, known[n]) for antenna, n in matching_pairs(antennas.index.tolist(), known)]
    own = met.merge(pd.DataFrame(pairs, columns=["antenna", "station"]).astype({"antenna": int}), on="station")
    place = antennas.iloc[own["antenna"]].reset_index(drop=True)
    own["distance"] = np.nan_to_num(_kilometres(own, place))
    return with_height(own.fillna(place[["lat", "lon"]]))[own["distance"] <= max(max_distance, _SAME_PLACE)]


def _placed(met: pd.DataFrame, listed: pd.DataFrame | None) -> pd.DataFrame:
    """The readings whose whole position is known, from themselves or from the station table."""
    if listed is not None:
        places = listed[_POSITION].reindex(match_names(met["station"], listed["station"])).set_axis(met.index)
        met = with_height(met.fillna(places[["lat", "lon"]])).fillna(places[["height"]])
    return with_height(met).dropna(subset=_POSITION)


def _nearest(met: pd.DataFrame, antennas: pd.DataFrame, wanting: np.ndarray, max_distance: float) -> pd.DataFrame:
    """For each wanting antenna, the readings of the nearest station that measures pressure during its epochs."""
    barometers = met.dropna(subset="ps").groupby("station")
    candidates = barometers[_POSITION].first().assign(first=barometers["time"].min(), last=barometers["time"].max())
    chosen = []
    for number in wanting if len(candidates) else []:
        antenna = antennas.iloc[number]
        distance = pd.Series(_kilometres(antennas.iloc[[number]], candidates), candidates.index)
        level = (candidates["height"] - antenna["height"]).abs() <= FARTHEST_HEIGHT
        overlaps = (candidates["first"] <= antenna["last"]) & (candidates["last"] >= antenna["first"])
        distance = distance[level & overlaps & (distance <= max_distance)]
        if len(distance):
            log.info("%s: takes its weather from %s, %.1f km away", antenna.name, distance.idxmin(), distance.min())
            chosen.append((number, distance.idxmin(), distance.min()))
    links = pd.DataFrame(chosen, columns=["antenna", "station", "distance"]).astype({"antenna": int, "distance": float})
    return met.merge(links, on="station")


def readings_for(
    antennas: pd.DataFrame, met: pd.DataFrame, listed: pd.DataFrame | None, max_distance: float
) -> pd.DataFrame:
    """The readings, with the row of the `antenna` that each serves and its `distance` in km.

    `antennas` is indexed by name, and has a position and the `first` and `last` moment for which weather is wanted.
    """
    met = _named(met, antennas.index)
    readings = _own(met, antennas, max_distance)
    wanting = np.setdiff1d(np.arange(len(antennas)), readings["antenna"])
    if len(wanting):
        nearby = _nearest(_placed(met, listed), antennas, wanting, max_distance)
        readings = pd.concat([readings, nearby], ignore_index=True)
    if readings.empty:
        raise InputError(
            f"the weather readings are of {', '.join(met['station'].unique()[:5])}, but the delays of "
            f"{', '.join(antennas.index[:5])}. A weather station of another name needs pressure at the same time, and "
            f"a lat, lon and height within {max_distance:g} km (--met-distance) and {FARTHEST_HEIGHT:.0f} m of height"
        )
    return readings
