"""What a table cannot say for itself. The same names serve recipes, the API and the command line."""

from typing import Literal

from pydantic import Field, field_validator

from tmgrid.core.recipe_file import Section
from tmgrid.core.zones import parse_zone


class TableOptions(Section):
    encoding: str = Field(default="utf-8", description="such as gb18030, utf-16 or cp1252")
    timezone: str | None = Field(default=None, description="of times that name none: BJT, +08:00, Asia/Tokyo, GPS")
    height_datum: Literal["geoid", "ellipsoid"] | None = Field(default=None, description="of a height that names none")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(default=None, description="of dates such as 01/02/2020")
    columns: list[str] | None = Field(default=None, description="the header of a table that has none; - skips a column")
    rename: dict[str, str] = Field(default={}, description="the table's headers, and the headers to read them as")
    units: dict[str, str] = Field(default={}, description="of columns whose header names none, such as {ts: C}")
    sheet: str | None = Field(default=None, description="the sheet of a workbook")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except (LookupError, ValueError):
            raise ValueError(f"{encoding!r} is not an encoding, such as utf-8, gb18030 or utf-16") from None
        return encoding

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str | None) -> str | None:
        if zone is not None:
            parse_zone(zone)
        return zone


DEFAULT_OPTIONS = TableOptions()
