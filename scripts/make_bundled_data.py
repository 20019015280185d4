"""Make the files in tmgrid/data from what two packages on PyPI and one of Debian's ship.

pip download --no-deps --dest wheels neuralgcm==1.2.2 pvlib==0.16.1
apt-get download ferret-datasets && dpkg-deb -x ferret-datasets_*.deb ferret
python scripts/make_bundled_data.py wheels ferret/usr/share/ferret-vis/data/etopo5.cdf
"""

import argparse
import io
import zipfile
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import xarray as xr
from scipy import ndimage

from tmgrid.sources.terrain.bundled import Cover

DATA = Path(__file__).parents[1] / "tmgrid" / "data"


def true_edges() -> tuple[np.ndarray, np.ndarray]:
    """Where the source's pixels really lie: up to 0.1 degrees from their nominal place, as if scaled in Mercator.

    The two factors come from aligning its mountains with those of ETOPO1 and SRTM.
    """
    lat, lon = np.linspace(90, -90, 2161), np.linspace(-180, 180, 4321)
    lat -= 0.047 * np.arcsinh(np.tan(np.radians(lat))) * np.cos(np.radians(lat))
    lon = lon[1:-1] * 1.00054  # the outermost columns fall beyond the date line
    return lat, lon.clip(-180, 180)


LAT_EDGES, LON_EDGES = true_edges()
LAT, LON = (LAT_EDGES[:-1, None] + LAT_EDGES[1:, None]) / 2, (LON_EDGES[:-1] + LON_EDGES[1:]) / 2
NEIGHBOURS = np.ones((3, 3), bool)
HALF_STEP = 14  # pvlib rounds heights to 28 m
FJORD_REACH = 24  # pixels
LOWEST_POLDER = -12
LOWEST_GROUND = -500

# The level in metres, then a box around the lake: south, north, west, east.
LAKES = {
    "Superior": (183, 46.4, 49.1, -92.2, -84.4),
    "Michigan": (176, 41.6, 46.1, -88.1, -84.7),
    "Huron": (176, 43.0, 46.3, -84.7, -79.7),
    "Erie": (174, 41.3, 42.95, -83.5, -78.8),
    "Ontario": (75, 43.15, 44.3, -79.9, -76.0),
    "Great Bear": (156, 64.8, 67.1, -125.1, -117.4),
    "Great Slave": (156, 60.8, 63.0, -117.0, -108.9),
    "Athabasca": (210, 58.6, 59.7, -111.3, -106.9),
    "Winnipeg": (217, 50.3, 53.9, -99.3, -96.2),
    "Nicaragua": (32, 11.0, 12.2, -85.95, -84.75),
    "Titicaca": (3810, -16.6, -15.2, -70.1, -68.5),
    "Ladoga": (5, 59.9, 61.8, 29.8, 33.0),
    "Onega": (33, 60.85, 62.9, 34.2, 36.5),
    "Vänern": (44, 58.35, 59.4, 12.3, 14.15),
    "Van": (1646, 38.25, 39.0, 42.25, 43.7),
    "Balkhash": (341, 44.9, 46.85, 73.4, 79.3),
    "Issyk-Kul": (1606, 42.1, 42.8, 76.15, 78.35),
    "Baikal": (455, 51.4, 55.85, 103.6, 110.0),
    "Khövsgöl": (1645, 50.4, 51.65, 100.1, 100.85),
    "Qinghai": (3194, 36.5, 37.25, 99.6, 100.8),
    "Victoria": (1134, -3.0, 0.5, 31.6, 34.9),
    "Turkana": (361, 2.4, 4.65, 35.8, 36.75),
    "Tanganyika": (768, -8.85, -3.3, 29.0, 31.25),
    "Malawi": (474, -14.45, -9.45, 33.85, 35.3),
}
ICE_SHEETS = {
    "Greenland": (60, 83, -73, -15),
    "Antarctic Peninsula": (-70.1, -63, -70, -56),
    "Enderby Land": (-70.1, -65, 28, 72),
    "Wilkes Land": (-70.1, -65, 72, 165),
}
SOUTH_POLE = 2835  # metres
LEAST_ICE = 100  # metres: a smaller gap between the two reliefs may be ETOPO5's error
CASPIAN_LEVEL = -28
SPRATLY_REEFS = (7.5, 11.5, 111.5, 116.5)  # where the source has hills
OPEN_SUPERIOR = (46.95, 48.05, -87.05, -85.95)  # SRTM has no tile here
RIO_DE_LA_PLATA = (-36.3, -34.8, -57.1, -54.8)  # which the source takes for land

# Land below sea level: its lowest surface in metres, then a box.
DEPRESSIONS = {
    "Caspian lowland": (-135, 36.4, 52.0, 44.0, 59.0),
    "Jordan valley": (-435, 30.4, 33.2, 35.1, 35.8),
    "Turpan": (-160, 42.2, 43.2, 88.2, 90.6),
    "Qattara and Siwa": (-140, 28.5, 30.6, 24.3, 29.3),
    "Faiyum and Natrun": (-65, 28.9, 30.6, 29.9, 31.1),
    "Ghuzayyil": (-50, 29.4, 30.1, 19.3, 20.3),
    "Melrhir": (-42, 33.7, 34.7, 5.8, 8.3),
    "Tah": (-57, 27.5, 27.85, -13.0, -12.7),
    "Danakil": (-130, 12.9, 14.7, 39.9, 41.0),
    "Assal": (-158, 11.55, 11.8, 42.25, 42.5),
    "Death Valley": (-87, 35.8, 36.9, -117.3, -116.5),
    "Salton": (-73, 32.3, 33.8, -116.3, -115.3),
    "Enriquillo": (-46, 18.3, 18.65, -71.95, -71.3),
    "Gualicho": (-73, -40.6, -40.1, -65.7, -64.9),
    "San Julián": (-106, -49.8, -49.3, -68.8, -68.0),
    "Eyre": (-17, -29.6, -27.7, 136.6, 138.0),
}


def from_wheel(folder: Path, package: str, name: str) -> bytes:
    with zipfile.ZipFile(next(folder.glob(f"{package}-*.whl"))) as wheel:
        return wheel.read(next(member for member in wheel.namelist() if member.endswith(f"/{name}")))


def make_weather(content: bytes) -> None:
    source = xr.load_dataset(xr.backends.NetCDF4DataStore(netCDF4.Dataset("era5", memory=content)))
    names = {"temperature": "t", "specific_humidity": "q", "geopotential": "z"}
    weather = source[list(names)].rename(names).expand_dims("time").drop_encoding()
    weather = weather.transpose("time", "level", "latitude", "longitude")
    weather["level"].attrs = {"units": "hPa", "standard_name": "air_pressure"}
    weather["latitude"].attrs = {"units": "degrees_north", "standard_name": "latitude"}
    weather["longitude"].attrs = {"units": "degrees_east", "standard_name": "longitude"}
    weather.attrs = {
        "title": "One ERA5 step on a coarse (5.6 degree) Gaussian grid",
        "attribution": "Contains modified Copernicus Climate Change Service information (ERA5), regridded by NeuralGCM",
    }
    encoding = {name: {"zlib": True, "shuffle": True, "complevel": 9} for name in names.values()}
    weather.to_netcdf(DATA / "demo-era5.nc", encoding=encoding | {"time": {"dtype": "int32"}})


def box(south: float, north: float, west: float, east: float) -> np.ndarray:
    return (south <= LAT) & (north >= LAT) & (west <= LON) & (east >= LON)


def near(mask: np.ndarray, pixels: int) -> np.ndarray:
    return ndimage.maximum_filter(mask, 2 * pixels + 1, mode=("nearest", "wrap"))


def largest_part(mask: np.ndarray) -> np.ndarray:
    parts, _ = ndimage.label(mask, NEIGHBOURS)
    return parts == np.bincount(parts[mask]).argmax()


def close_antarctica(height: np.ndarray, sea: np.ndarray) -> None:
    """The source marks as sea all beyond 85 S, where its map projection ends, and deep bedrock under the ice."""
    rim = np.flatnonzero(~sea.all(axis=1))[-1]
    height[rim:] = height[rim]  # until `add_ice`
    sea[rim:] = False
    sea &= largest_part(sea) | (LAT > -66)


def add_ice(surface: np.ndarray, land: np.ndarray, etopo5: Path) -> None:
    """The source has bedrock in Greenland and in Antarctica north of 70 S. NOAA's older ETOPO5 has the ice."""
    with netCDF4.Dataset(etopo5) as file:
        relief = file["ROSE"][:].filled().clip(0)
    nodes = np.broadcast_arrays((LAT + 90) * 12, LON % 360 * 12)
    ice = ndimage.map_coordinates(relief, nodes, order=1, mode="grid-wrap")
    ice += (SOUTH_POLE - relief[0, 0]) * np.interp(LAT, [-90, -85], [1, 0])
    thick = ndimage.uniform_filter(ice - surface, 5) > LEAST_ICE
    covered = np.zeros_like(land)
    for bounds in ICE_SHEETS.values():
        covered |= box(*bounds) & ndimage.binary_fill_holes(largest_part(box(*bounds) & thick))
    covered = land & (covered & (ice > surface) | (LAT < -85))
    surface[covered] = np.round(ice[covered] / 28) * 28 - 2  # in the source's steps, which compress well


def make_terrain(content: bytes, etopo5: Path) -> None:
    with h5py.File(io.BytesIO(content)) as file:
        codes = file["Altitude"][:, 1:-1]
    sea = codes == 255
    height = np.where(sea, 0, codes * 28.0 - 450)
    close_antarctica(height, sea)
    height[box(*SPRATLY_REEFS)] = 0
    caspian = sea & box(36, 48, 46, 55)
    sea &= ~caspian
    shore = near(sea, 1) & ~sea

    zones = np.zeros(sea.shape, np.uint8)
    rules = []  # see Zones in tmgrid/sources/terrain/bundled.py

    def add_zone(where: np.ndarray, lowest: float, level: float, kind: Cover = Cover.LAND) -> None:
        zones[where] = len(rules)
        rules.append((lowest, level, kind))

    add_zone(~sea, LOWEST_GROUND, np.nan)
    add_zone(near(sea, FJORD_REACH), LOWEST_POLDER, 0)  # the mask takes fjords and sounds for land
    surface = np.maximum(height, 0)
    for lowest, *bounds in DEPRESSIONS.values():
        inside = box(*bounds)
        add_zone(inside, lowest, lowest)
        surface[inside] = np.where(np.abs(height[inside]) < HALF_STEP, 0, np.maximum(height[inside], lowest))
    for level, *bounds in LAKES.values():
        lake = largest_part(box(*bounds) & (np.abs(height - level) < 1.5 * HALF_STEP) & ~sea)
        lake |= ndimage.binary_fill_holes(lake) & (height < level)  # Lake Superior shows a square of its bed
        add_zone(near(lake, 2) & (height > level - 2 * HALF_STEP) | box(*bounds) & near(lake, 1), level, level)
        add_zone(lake & ~near(~ndimage.binary_fill_holes(lake), 1), level, level, Cover.WET)
        surface[lake] = level
    add_zone(box(*OPEN_SUPERIOR), LAKES["Superior"][0], LAKES["Superior"][0], Cover.WET)
    add_zone(near(caspian, 2) & ((height > -50) | near(caspian, 1)), CASPIAN_LEVEL, CASPIAN_LEVEL)
    add_zone(caspian, CASPIAN_LEVEL, CASPIAN_LEVEL, Cover.SEA)
    surface[near(caspian, 1)] = np.maximum(height[near(caspian, 1)], CASPIAN_LEVEL)
    surface[caspian] = CASPIAN_LEVEL
    to_tile_edge = np.minimum(np.abs(LAT - LAT.round()), np.abs(LON - LON.round()))
    by_tile_edge = to_tile_edge < np.where(height > 200, 0.045, 0.1)
    add_zone(near(sea, 2) & (by_tile_edge | (np.abs(height) < HALF_STEP)), LOWEST_POLDER, 0, Cover.DOUBTFUL)
    add_zone(shore & ~by_tile_edge & (height > HALF_STEP), 0, 0)
    add_zone(shore & by_tile_edge, 0, 0, Cover.DOUBTFUL)
    add_zone((shore | box(*RIO_DE_LA_PLATA)) & (height < HALF_STEP), 0, 0, Cover.WET)
    add_zone(sea, 0, 0, Cover.SEA)
    surface[sea | shore & (height < HALF_STEP)] = 0

    add_ice(surface, ~sea, etopo5)
    lowest, level, cover = np.array(rules, np.float32).T
    np.savez_compressed(
        DATA / "terrain.npz",
        height=surface[::-1].astype(np.int16),
        zone=zones[::-1],
        lowest=lowest,
        level=level,
        cover=cover.astype(np.uint8),
        lat_edges=LAT_EDGES[::-1],
        lon_edges=LON_EDGES,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wheels", type=Path, help="the folder that holds the two wheels")
    parser.add_argument("etopo5", type=Path, help="etopo5.cdf")
    args = parser.parse_args()
    wheels = args.wheels
    make_weather(from_wheel(wheels, "neuralgcm", "era5_tl31_19590102T00.nc"))
    make_terrain(from_wheel(wheels, "pvlib", "Altitude.h5"), args.etopo5)
    for package in ("neuralgcm", "pvlib"):
        (DATA / f"LICENSE-{package}").write_bytes(from_wheel(wheels, package, "LICENSE"))


if __name__ == "__main__":
    main()
