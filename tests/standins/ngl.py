"""The files of the Nevada Geodetic Laboratory's server, for `serve_files`."""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd

GEOID = -30.0  # m, everywhere, in the tests that use this


def archive_path(station, year):
    return f"gps_timeseries/IGS20/trop/{station}/{station}.{year}.trop.zip"


def station_pages(stations):
    """`stations` has station, lat, lon and height, and for the holdings first, last and solutions."""
    rows = list(stations.itertuples())
    positions = [f"{s.station} {s.lat:14.10f} {s.lon % 360 - 360:15.10f} {s.height + GEOID:11.5f}\n" for s in rows]
    pages = {"gps_timeseries/IGS20/llh/llh.out": "".join(positions).encode()}
    if "last" in stations:
        header = (
            "Sta  Lat(deg)   Long(deg) Hgt(m)  X(m) Y(m) Z(m) Dtbeg      Dtend      Dtmod      NumSol StaOrigName\n"
        )
        lines = [
            f"{s.station} {s.lat:8.4f} {s.lon % 360:9.4f} 0.0 1.0 1.0 1.0 {s.first} {s.last} {s.last} {s.solutions}"
            + " OLD1 OLD2" * (s.Index % 2)
            for s in rows
        ]
        pages["NGLStationPages/DataHoldings.txt"] = (header + "\n".join(lines)).encode()
    return pages


def archive(station, delays):
    """A gzipped SINEX file for each day of a series of delays in metres, indexed by GPS time."""
    content = io.BytesIO()
    seconds = (delays.index - delays.index.normalize()) // pd.Timedelta(seconds=1)
    lines = np.array(
        [
            f" {station} {day}:{second:05} {1000 * ztd:6.1f}  3.4 166.7"
            for day, second, ztd in zip(delays.index.strftime("%y:%j"), seconds, delays)
        ]
    )
    days = delays.index.strftime("%Y.%j")
    with zipfile.ZipFile(content, "w") as zipped:
        for day in days.unique():
            text = "\n".join(
                [
                    f"%=TRO 1.00 NGL 25:198:20675 NGL 20:001:00000 20:001:86100 P {station}",
                    "+TROP/SOLUTION",
                    "*SITE ___EPOCH____ TROTOT _SIG TRWET",
                    *lines[days == day],
                    "-TROP/SOLUTION",
                    "%=ENDTRO\n",
                ]
            )
            zipped.writestr(zipfile.ZipInfo(f"{station}.{day}.trop.gz"), gzip.compress(text.encode(), mtime=0))
    return content.getvalue()
