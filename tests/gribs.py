"""Simulated weather as GRIB, with the headers of ERA5 or of a centre's forecasts."""

import eccodes
import pandas as pd

GFS = {"centre": "kwbc", "generatingProcessIdentifier": 96, "typeOfProcessedData": "fc"}
FNL = GFS | {"generatingProcessIdentifier": 82}
IFS = {"setLocalDefinition": 1, "marsClass": "od", "marsStream": "oper", "marsType": "fc", "expver": "0001"}
_SURFACE_NAMES = {"t2m": "2t", "d2m": "2d", "sh2": "2sh", "zs": "z"}


def _message(cube, edition, keys):
    message = eccodes.codes_grib_new_from_samples(f"regular_ll_pl_grib{edition}")
    lat, lon = cube.latitude.values, cube.longitude.values
    grid = {"Ni": len(lon), "Nj": len(lat), "iDirectionIncrementInDegrees": lon[1] - lon[0]}
    grid["jDirectionIncrementInDegrees"] = lat[0] - lat[1]
    for end, index in ("First", 0), ("Last", -1):
        grid |= {f"latitudeOf{end}GridPointInDegrees": lat[index], f"longitudeOf{end}GridPointInDegrees": lon[index]}
    for key, value in (grid | keys).items():
        eccodes.codes_set(message, key, value)
    return message


def _write(file, message, keys, values, packing):
    for key, value in (keys | {"bitsPerValue": 16}).items():
        eccodes.codes_set(message, key, value)
    eccodes.codes_set_values(message, values.ravel().astype(float))
    packed = eccodes.codes_clone(message)
    if packing:
        eccodes.codes_set(packed, "packingType", packing)
    eccodes.codes_write(packed, file)
    eccodes.codes_release(packed)


def write_grib(cube, path, edition=1, expver="0001", keys=None, start=None, packing=None):
    """`keys` replace ERA5's, and `start` is a forecast's."""
    era5 = {"setLocalDefinition": 1, "marsClass": "ea", "marsType": "an", "expver": expver}
    template = _message(cube, edition, keys or era5)
    on_levels = [name for name in "ztq" if name in cube]
    with path.open("wb") as file:
        for step, time in enumerate(cube.valid_time.to_index()):
            run = pd.Timestamp(start or time)
            when = {"dataDate": int(f"{run:%Y%m%d}"), "dataTime": run.hour * 100}
            when["endStep" if edition == 1 else "step"] = (time - run) // pd.Timedelta("1h")
            message = eccodes.codes_clone(template)
            for number, level in reversed(list(enumerate(cube.pressure_level.values if on_levels else []))):
                place = {"typeOfLevel": "isobaricInhPa", "level": int(level)}
                if level < 1:
                    place = {"typeOfLevel": "isobaricInPa", "level": round(100 * level)}
                for name in on_levels:
                    _write(file, message, when | place | {"shortName": name}, cube[name].values[step, number], packing)
            for name in [name for name in cube.data_vars if name not in on_levels]:
                what = {"typeOfLevel": "surface", "level": 0, "shortName": _SURFACE_NAMES.get(name, name)}
                _write(file, eccodes.codes_clone(template), when | what, cube[name].values[step], packing)
