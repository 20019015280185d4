"""The `weather`, `forecast`, `terrain` and `cache` sections of a recipe."""

import datetime as dt
from typing import Annotated, Literal

from pydantic import ByteSize, Field, field_validator

from tmgrid.core.period import Duration
from tmgrid.core.recipe_file import RecipePattern, Section

MAX_LEVEL_GAP = 150.0  # hPa
VariableKind = Literal["t", "q", "r", "z", "gh", "t2m", "d2m", "q2m", "sp", "zs", "tcwv"]


class Files(Section):
    source: Literal["files"]
    paths: list[RecipePattern] = Field(min_length=1)
    attribution: str | None = None


class WeatherFiles(Files):
    variables: dict[VariableKind, str] = Field(default={}, description="the files' own names, such as {t: TT, q: SH}")
    max_level_gap: float = Field(
        default=MAX_LEVEL_GAP, gt=0, le=1000, description="hPa between neighbouring levels, below 300 hPa"
    )


class DemoWeather(Section):
    """The one coarse ERA5 step inside the package."""

    source: Literal["demo"]


class SimulatedWeather(Section):
    """Made-up seasons and anomalies on the demo's step, for any period."""

    source: Literal["simulated"]


class RemoteWeather(Section):
    source: Literal["cds", "arco"]
    url: str | None = None
    max_download: ByteSize = Field(default=ByteSize(20 * 10**9), description="per run, such as 50GB")


class TerrainFiles(Files):
    height_datum: Literal["geoid", "ellipsoid"] | None = Field(
        default=None, description="what heights are measured from, in files that do not say (default: geoid)"
    )


class Forecast(Section):
    """Fills the steps that `weather` lacks, from the shortest lead."""

    source: Literal["gfs", "ifs"]
    ahead: Duration = Field(default=dt.timedelta(hours=48), description="how far past the present, up to 5d")
    url: str | None = Field(default=None, description="the root of a mirror")
    max_download: ByteSize = Field(default=ByteSize(20 * 10**9), description="per run, such as 50GB")

    @field_validator("ahead")
    @classmethod
    def _within_every_run(cls, ahead: dt.timedelta) -> dt.timedelta:
        if ahead > dt.timedelta(days=5):
            raise ValueError("tmgrid takes forecasts up to 5d ahead")
        return ahead


class BundledTerrain(Section):
    """The global 5 arc-minute terrain inside the package."""

    source: Literal["bundled"]


class Srtm15(Section):
    source: Literal["srtm15"]
    url: str | None = None


class Cache(Section):
    max_size: ByteSize = ByteSize(20 * 10**9)


Weather = Annotated[WeatherFiles | DemoWeather | SimulatedWeather | RemoteWeather, Field(discriminator="source")]
Terrain = Annotated[TerrainFiles | BundledTerrain | Srtm15, Field(discriminator="source")]
