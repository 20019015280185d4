"""The `weather`, `terrain` and `cache` sections of a recipe."""

from typing import Annotated, Literal

from pydantic import ByteSize, Field

from tmgrid.core.recipe_file import RecipePattern, Section


class Files(Section):
    source: Literal["files"]
    paths: list[RecipePattern] = Field(min_length=1)
    attribution: str | None = None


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


class BundledTerrain(Section):
    """The global 5 arc-minute terrain inside the package."""

    source: Literal["bundled"]


class Srtm15(Section):
    source: Literal["srtm15"]
    url: str | None = None


class Cache(Section):
    max_size: ByteSize = ByteSize(20 * 10**9)


Weather = Annotated[Files | DemoWeather | SimulatedWeather | RemoteWeather, Field(discriminator="source")]
Terrain = Annotated[TerrainFiles | BundledTerrain | Srtm15, Field(discriminator="source")]
