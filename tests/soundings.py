"""Simulated soundings, written out in each format. A level is (hPa, metres, Celsius, dew point), None if absent."""

from datetime import datetime, timedelta

import eccodes
import numpy as np

TIME = datetime(2020, 7, 1, 0)
PRESSURES = [1005, 1000, 960, 925, 850, 780, 700, 600, 500, 400, 350, 300, 250, 200, 150, 100, 50]
CSV_HEADER = (
    "time,longitude,latitude,pressure_hPa,geopotential height_m,temperature_C,dew point temperature_C,"
    "ice point temperature_C,relative humidity_%"
)


def levels(surface=27.0, depression=4.0, pressures=PRESSURES):
    p = np.array(pressures, float)
    t = np.maximum((surface + 273.15) * (p / p[0]) ** 0.17, 205)
    z = 65 + np.append(0, np.cumsum(29.45 * (t[1:] + t[:-1]) / 2 * np.log(p[:-1] / p[1:])))
    dew = t - depression - 12 * (1 - p / p[0])
    return [(round(a, 1), round(b), round(c - 273.15, 1), round(d - 273.15, 1)) for a, b, c, d in zip(p, z, t, dew)]


def igra(rows, time=TIME, station="CHM00059758", hour=None, launch="2315", surface=0):
    def whole(value, factor=1):
        return -9999 if value is None else round(value * factor)

    when = f"{time:%Y %m %d} {hour or f'{time:%H}'} {launch}"
    lines = [f"#{station} {when} {len(rows):4} ncdc-gts          {200000:7} {1102500:8}"]
    for n, (p, z, t, dew) in enumerate(rows):
        depression = None if None in (t, dew) else t - dew
        values = f"{whole(p, 100):6}B{whole(z):5}B{whole(t, 10):5}B-9999 {whole(depression, 10):5}"
        lines.append(f"2{int(n == surface)} -9999 {values}   300    50 ")
    return "\n".join(lines) + "\n"


def station_list(*stations):
    """Each is (id, lat, lon, height, first year, last year)."""
    return "".join(
        f"{s} {y:8.4f} {x:9.4f} {h:6.1f}    {'SIMULATED':30} {a} {b}   1000\n" for s, y, x, h, a, b in stations
    )


def _table(rows):
    cells = ["".join(" " * 7 if v is None else f"{v:7.{int(k != 1)}f}" for k, v in enumerate(row)) for row in rows]
    rule = "-" * 35
    return "\n".join([rule, "   PRES   HGHT   TEMP   DWPT   RELH", "    hPa     m      C      C      %", rule, *cells])


def old_page(rows, time=TIME):
    return (
        f"<H2>59758 ZGHK Haikou Observations at {time:%HZ %d %b %Y}</H2>\n<PRE>\n{_table(rows)}\n"
        "</PRE><H3>Station information and sounding indices</H3><PRE>\n"
        f"    Station number: 59758\n    Observation time: {time:%y%m%d/%H%M}\n"
        "    Station latitude: 20.00\n    Station longitude: 110.25\n    Station elevation: 65.0\n</PRE>\n"
    )


def new_page(rows, time=TIME):
    return (
        f"<H1>Observations for Station 59758 starting {time - timedelta(minutes=45):%H%MZ %d %b %Y}</H1>\n"
        f"<H3>HAIKOU, CHINA</H3>\n<BR/><I>Latitude: 20.000 Longitude: 110.250</I>\n<PRE>\n{_table(rows)}\n</PRE>\n"
    )


def csv(rows, time=TIME):
    cells = (",".join("     " if value is None else f"{value:5}" for value in row) for row in rows)
    return "".join(
        [f"{CSV_HEADER}\n", *(f"{time - timedelta(minutes=45)},110.2500,20.0000,{c}, 0.0, 50\n" for c in cells)]
    )


def level_table(rows, time=TIME):
    lines = (",".join("" if value is None else str(value) for value in row) for row in rows)
    header = "station,time,lat,lon,pressure_hPa,height_m,temperature_C,dewpoint_C\n"
    return header + "".join(f"59758,{time},20.0,110.25,{line}\n" for line in lines)


def micaps(rows, time=TIME):
    rows = [(p, None if z is None or n == 0 else z / 10, t, dew, 120, 5) for n, (p, z, t, dew) in enumerate(rows)]
    lines = ["".join(f"{9999 if value is None else value:8}" for value in row) for row in rows]
    local = time + timedelta(hours=8)
    head = [f"diamond 5 {local:%y年%m月%d日%H时}温度对数压力图", f"{local:%y %m %d %H}   1"]
    return "\n".join([*head, f"59758  110.25   20.00   65  {6 * len(rows)}", *lines]) + "\n"


def bufr(rows, time=TIME, *, reverse=False, before=(), stations=1):
    """WMO's template 309052, with one level of wind shear. `before` are descriptors of further readings."""
    order = -1 if reverse else 1
    p, z, t, dew = np.array(rows, float)[::order].T
    launch, spare = time - timedelta(minutes=45), [250.0] * (len(before) // 2)
    values = {key: [getattr(launch, key)] for key in ("year", "month", "day", "hour", "minute")}
    values |= {"blockNumber": [59], "latitude": [20.0], "longitude": [110.25], "pressure": [*100 * p, 30000.0]}
    values["extendedVerticalSoundingSignificance"] = [*[2**17 + 2**13, *[2**16] * (len(p) - 1)][::order], 0]
    values["nonCoordinateGeopotentialHeight"] = list(z)
    values |= {"airTemperature": [*spare, *t + 273.15], "dewpointTemperature": [*spare, *dew + 273.15]}
    message = eccodes.codes_bufr_new_from_samples("BUFR4")
    for key, value in {"dataCategory": 2, "numberOfSubsets": stations, "compressedData": 0}.items():
        eccodes.codes_set(message, key, value)
    eccodes.codes_set_array(message, "inputExtendedDelayedDescriptorReplicationFactor", [len(p)] * stations)
    eccodes.codes_set_array(message, "inputDelayedDescriptorReplicationFactor", [1] * stations)
    eccodes.codes_set_array(message, "unexpandedDescriptors", [*before, 309052])
    eccodes.codes_set_array(message, "stationNumber", [758 + n for n in range(stations)])
    for key, each in values.items():
        eccodes.codes_set_array(message, key, np.array(each * stations, float))
    eccodes.codes_set(message, "pack", 1)
    content = eccodes.codes_get_message(message)
    eccodes.codes_release(message)
    return content


FORMATS = [igra, old_page, new_page, csv]
