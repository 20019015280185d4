"""Write the recipes' JSON Schemas, for editors: python scripts/write_schemas.py"""

import json
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from tmgrid.core.accuracy_recipe import AccuracyTrainingRecipe
from tmgrid.core.recipe import BuildRecipe
from tmgrid.train.tm_recipe import TmTrainingRecipe

FOLDER = Path(__file__).parents[1] / "schemas"
KINDS = {"build": BuildRecipe, "train-tm": TmTrainingRecipe, "train-accuracy": AccuracyTrainingRecipe}


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: Any) -> dict[str, Any]:
        """A station or a name may be typed as a number. JavaScript's \\w would refuse Chinese names."""
        described = super().str_schema(schema) | {"type": ["string", "number"]}
        return {key: value for key, value in described.items() if key != "pattern"}

    def encode_default(self, dft: Any) -> Any:
        if hasattr(dft, "total_seconds"):
            return f"{dft.total_seconds() / 3600:g}h"
        return (
            dft.model_dump(exclude_defaults=True, mode="json")
            if hasattr(dft, "model_dump")
            else super().encode_default(dft)
        )


def schemas() -> dict[Path, dict[str, Any]]:
    return {
        FOLDER / f"{name}.json": {"$schema": _ForEditors.schema_dialect}
        | kind.model_json_schema(schema_generator=_ForEditors)
        for name, kind in KINDS.items()
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for path, schema in schemas().items():
        path.write_text(json.dumps(schema, indent=1) + "\n", encoding="utf-8")
