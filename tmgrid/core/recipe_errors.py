"""Pydantic's complaints as sentences that point at a key."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tmgrid.core.addresses import without_secrets
from tmgrid.core.recipe_yaml import Place

_MOST = 8
_SENTENCES = {
    "missing": "is missing",
    "list_type": "should be a list, as in [a, b]",
    "tuple_type": "should be a list, as in [a, b]",
    **dict.fromkeys(["model_type", "dict_type", "model_attributes_type"], "should hold keys, as in {key: value}"),
}


def nearest(word: str, choices: Iterable[str]) -> str:
    """The end of a sentence about a word that is not among the choices."""
    choices = list(choices)
    close = difflib.get_close_matches(word.lower()[:60], choices, 1, 0.55)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(choices)}"


def unknown_key(key: str, valid: Iterable[str]) -> str:
    if re.search("[:：=]", key):
        return "is not a key; a key ends with an ASCII colon and a space"
    if key.isdigit():
        return "is not a key; write decimals with a point, not a comma"
    return f"is not a known key; {nearest(key, valid)}"


def _locate(location: Iterable[str | int], data: Any) -> tuple[Place, Any]:
    """The part of a location that was written, without the names of the unions' branches, and its value."""
    place: Place = ()
    for part in location:
        if part in (range(len(data)) if isinstance(data, list) else data if isinstance(data, dict) else ()):
            place, data = (*place, part), data[part]
    return place, data


def _quoted(text: str) -> list[str]:
    return re.findall(r"'([^']*)'", text)


def _explain(error: ErrorDetails, data: Any) -> tuple[Place, str]:
    place, value = _locate(error["loc"], data)
    kind, context = error["type"], error.get("ctx", {})
    if kind == "missing":
        return (*place, error["loc"][-1]), _SENTENCES[kind]
    if kind == "unknown_key":
        return (*place, context["key"]), error["msg"]
    if kind in ("value_error", "assertion_error"):
        # A check of several keys names the one at fault: "end: ..." or "the end (2020-01-01) ...".
        message = str(context["error"])
        keys = [key for key in re.findall(r"(\w+)(?::| \()", message) if isinstance(value, dict) and key in value]
        return ((*place, keys[0]), message.removeprefix(f"{keys[0]}: ")) if keys else (place, message)
    if kind == "union_tag_invalid":
        place = _locate([*place, *_quoted(context["discriminator"])], data)[0]
        tag = without_secrets(context["tag"])[:60]
        return place, f"{tag!r} is not known; {nearest(tag, _quoted(context['expected_tags']))}"
    if kind == "union_tag_not_found" and (keys := _quoted(context["discriminator"])):
        typo = difflib.get_close_matches(keys[0], list(value), 1) if isinstance(value, dict) else []
        return ((*place, typo[0]), unknown_key(typo[0], keys)) if typo else ((*place, keys[0]), _SENTENCES["missing"])
    if value is None:
        return place, "has no value"
    shown = (
        ""
        if isinstance(value, dict | list)
        else f"{without_secrets(value) if isinstance(value, str) else value!r:.60} "
    )
    if kind == "literal_error" and (choices := _quoted(context["expected"])):
        return place, f"{shown}is not known; {nearest(str(value), choices)}"
    if kind == "string_pattern_mismatch":
        return place, f"{shown}may hold only letters, digits and the like: {context['pattern']}"
    return place, shown + _SENTENCES.get(kind, re.sub(r"^(Input|List|String|Value) ", "", error["msg"]))


def complaints(error: ValidationError, data: Any) -> dict[Place, str]:
    """One sentence a key. Where each branch of a union complains, the one that got furthest speaks."""
    found: dict[Place, str] = {}
    details = error.errors(include_url=False)[:200]
    for detail in sorted(details, key=lambda detail: detail["type"] not in ("value_error", "unknown_key")):
        found.setdefault(*_explain(detail, data))
    parents = {place[:n] for place in found for n in range(len(place))}
    return dict([item for item in found.items() if item[0] not in parents][:_MOST])
