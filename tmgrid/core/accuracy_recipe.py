"""A build recipe's `accuracy` section, and the training recipe for `ztd_rms`."""

import datetime as dt
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tmgrid.core.period import Duration
from tmgrid.core.recipe_file import RecipeFile, RecipePath, RecipePattern, Section
from tmgrid.core.source_recipe import BundledTerrain, Terrain
from tmgrid.core.table_options import TableOptions
from tmgrid.core.training_recipe import ModelSettings, Split, TrainingOutput, distinct_titles, spelt_out
from tmgrid.core.variables import ConstantsName

FEWEST_PLACES = 5  # one for each fold of the calibration
Window = Annotated[float, Field(ge=60, le=20_000)]


class PairRules(Section):
    """How pairs of delays become a monthly RMS."""

    max_gap: Duration = Field(default=dt.timedelta(hours=2), description="between GNSS epochs that are interpolated")
    outlier_sigmas: float = Field(default=5, ge=2, description="robust standard deviations from the month's median")
    completeness: float = Field(default=0.6, ge=0, lt=1, description="a month counts with more of its pairs than this")
    max_rms: float = Field(default=50, gt=0, description="in mm; a month above it has a faulty station or height")


class PlainSettings(ModelSettings):
    name: Literal["mean", "line", "smooth"]


class RbfSettings(ModelSettings):
    name: Literal["rbf"]
    search: Literal["widths", "paper"] = Field(default="widths", description="ours, or the paper's with the weights")
    weather_units: int | None = Field(default=None, ge=2, le=200, description="f; by the validity index if left out")
    terrain_units: int | None = Field(default=None, ge=2, le=40, description="g; by the validity index if left out")
    variance: float = Field(default=0.99, gt=0, le=1, description="the share that the principal components keep")
    particles: int | None = Field(default=None, ge=2, le=2000)
    iterations: int | None = Field(default=None, ge=1, le=100_000)


_AnyModel = Annotated[PlainSettings | RbfSettings, Field(discriminator="name")]
Models = Annotated[
    list[Annotated[_AnyModel, BeforeValidator(spelt_out, json_schema_input_type=_AnyModel | str | dict)]],
    Field(min_length=1, max_length=16, validate_default=True),
    AfterValidator(distinct_titles),
]


class Experiment(Section):
    """What is fitted and how it is tested, in either kind of recipe."""

    pairs: PairRules = Field(default_factory=PairRules)
    windows: tuple[Window, Window] = Field(default=(230, 4700), description="the sides of the terrain windows, in km")
    split: Split = Field(default_factory=Split)
    models: Models = ["mean", "line", "rbf", "smooth"]  # type: ignore[list-item]
    seed: int = Field(default=0, ge=0, lt=2**31)


class GnssFiles(Section):
    source: Literal["files"]
    paths: list[RecipePattern] = Field(min_length=1)
    stations: RecipePath | None = Field(default=None, description="positions that files lack; else the recipe's")
    table: TableOptions = Field(default_factory=TableOptions, description="how to read plain tables of delays")
    attribution: str = "GNSS delays from the files named in the recipe."


class Ngl(Section):
    """The Nevada Geodetic Laboratory's stations in the region."""

    source: Literal["ngl"]
    spacing: float = Field(default=1, ge=0.01, le=30, description="one station in each cell of this many degrees")
    earlier_year: bool = Field(default=True, description="also calibrate on a sample of the last year that NGL has")
    url: str | None = None


class SimulatedGnss(Section):
    source: Literal["simulated"]
    stations: int = Field(default=120, ge=1, le=2000)


Gnss = Annotated[GnssFiles | Ngl | SimulatedGnss, Field(discriminator="source")]


class Accuracy(Experiment):
    """Either GNSS delays to calibrate from, or a model that has been fitted already."""

    gnss: Annotated[
        list[Gnss],
        BeforeValidator(lambda one: [one] if isinstance(one, dict) else one, json_schema_input_type=Gnss | list[Gnss]),
    ] = Field(default=[], max_length=16, description="where several hold a station, the first counts")
    model: RecipePath | None = None
    models: Models = Field(default=["smooth", "line", "mean"], description="the first makes the grids")  # type: ignore[list-item]
    min_places: int = Field(default=10, ge=FEWEST_PLACES)

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.gnss) == bool(self.model):
            raise ValueError("give either gnss, such as {source: ngl}, or the file of a fitted model")
        if len(self.gnss) > 1 and any(isinstance(source, SimulatedGnss) for source in self.gnss):
            raise ValueError("gnss: simulated delays cannot be mixed with others")
        if sum(isinstance(source, Ngl) for source in self.gnss) > 1:
            raise ValueError("gnss: ngl is listed twice")
        if self.model and (unused := self.model_fields_set - {"model"}):
            raise ValueError(f"{min(unused)}: has no effect on a model that is already fitted")
        return self


class PairTables(Section):
    source: Literal["files"]
    paths: list[RecipePattern] = Field(min_length=1)
    table: TableOptions = Field(default_factory=TableOptions)
    attribution: str = ""
    simulated: bool = Field(default=False, description="marks the models, the report and all that is made from them")


class AccuracyTrainingRecipe(RecipeFile, Experiment):
    target: Literal["ztd_rms"]
    data: PairTables
    terrain: Terrain = Field(default_factory=lambda: BundledTerrain(source="bundled"))
    constants: ConstantsName = Field(default="bevis1994", description="those that gave ztd_model")
    output: TrainingOutput
