"""MintPy applies our two kinds of output, and its own PyAPS correction, to a made time series of no motion.

python -m benchmarks.mintpy_check. TMGRID_PEERS_PYTHON names a Python with MintPy and GDAL's bindings. PyAPS is handed
local files, and downloads nothing. The second date is the first one's real weather with half its water.
"""

import os
import tempfile
from pathlib import Path

import eccodes
import h5py
import numpy as np
import rasterio

import tmgrid
from benchmarks import weather
from benchmarks.harness import python
from benchmarks.raster import write_recipe

DATES = ["20101017", "20101029"]
SIDE = 300
ATTRS = {
    **{
        "X_FIRST": 137,
        "X_STEP": 1 / SIDE,
        "Y_FIRST": 36,
        "Y_STEP": -1 / SIDE,
        "X_UNIT": "degrees",
        "Y_UNIT": "degrees",
    },
    **{"LENGTH": SIDE, "WIDTH": SIDE, "CENTER_LINE_UTC": 14 * 3600, "WAVELENGTH": 0.056, "PROCESSOR": "isce"},
}
_IN_MINTPY = """
import os, sys, types
from mintpy import tropo_pyaps3
from mintpy.cli import diff, tropo_gacos
from mintpy.utils import readfile
os.chdir(sys.argv[1])
own = dict(geom_file="geometryGeo.h5", custom_height=None, atr=readfile.read_attribute("timeseries.h5"), verbose=False)
own.update(tropo_file="own.h5", grib_files=sys.argv[2:], tropo_model="ERA5", delay_type="comb")
tropo_pyaps3.calc_delay_timeseries(types.SimpleNamespace(**own))
diff.main("timeseries.h5 own.h5 -o by_pyaps.h5 --force".split())
diff.main("timeseries.h5 ERA5.h5 -o by_h5.h5 --force".split())
tropo_gacos.main("-f timeseries.h5 -g geometryGeo.h5 --dir GACOS -o by_geotiff.h5".split())
"""


def _write_weather(source: Path, target: Path, date: str, moisture: float) -> Path:
    target.parent.mkdir(exist_ok=True)
    with eccodes.FileReader(str(source)) as messages, target.open("wb") as file:
        for message in messages:
            message.set("dataDate", int(date))
            if message["shortName"] == "q":
                message.set_array("values", moisture * message.get_array("values"))
            message.write_to(file)
    return target


def _write_mintpy(path: Path, attrs: dict[str, object], **arrays: np.ndarray) -> None:
    with h5py.File(path, "w") as file:
        file.update(arrays)
        file.attrs.update({key: str(value) for key, value in (ATTRS | attrs).items()})


def _report(work: Path) -> None:
    corrections = {}
    for name in "pyaps", "h5", "geotiff":
        with h5py.File(work / f"by_{name}.h5") as file:
            corrections[name] = 1000 * file["timeseries"][1].ravel()
    own = corrections.pop("pyaps")
    print(f"MintPy's own correction: {own.min():.1f} to {own.max():.1f} mm")
    for name, ours in corrections.items():
        rms, slope = np.sqrt(np.mean((ours - own) ** 2)), np.polyfit(own, ours, 1)[0]
        print(f"{name}: {ours.min():.1f} to {ours.max():.1f} mm; slope {slope:.3f}; {rms:.2f} mm RMS from its own")


def main(work: Path, data: Path) -> None:
    source = data / weather.REAL_GRIB
    files = [_write_weather(source, work / f"era5/{date}_14.grb", date, 1 - n / 2) for n, date in enumerate(DATES)]
    with rasterio.open(data / "terrain/N27E086.hgt") as file:
        height = (0.4 * file.read(1).clip(200)[:-1:4, :-1:4]).astype("f4")
    angle = np.tile(np.linspace(32, 44, SIDE, dtype="f4"), (SIDE, 1))
    geometry, series = work / "geometryGeo.h5", work / "timeseries.h5"
    _write_mintpy(geometry, {"FILE_TYPE": "geometry"}, height=height, incidenceAngle=angle)
    attrs = {"FILE_TYPE": "timeseries", "UNIT": "m", "REF_DATE": DATES[0], "REF_X": 150, "REF_Y": 150}
    still = np.full((2, SIDE, SIDE), 1e-9, "f4")  # MintPy takes 0 for no data
    _write_mintpy(series, attrs, date=np.array(DATES, "S8"), timeseries=still)
    for output in "ERA5.h5", "GACOS/{date}.ztd.tif":
        tmgrid.raster(write_recipe(work / "recipe.yaml", work / "era5"), geometry, series, output=work / output)
    python("-c", _IN_MINTPY, work, *files, executable=os.environ["TMGRID_PEERS_PYTHON"])
    _report(work)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), Path(os.environ["TMGRID_TEST_DATA"]).resolve())
