"""YAML as plain data with the line of each key, within limits and without YAML 1.1's guesses.

A scalar becomes a number only if it would be written back the same. So 010, 1.10, 12:30, NO and dates stay text,
and the field that takes them decides what they are.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from tmgrid.core.errors import RecipeError

MAX_BYTES = 200_000
MAX_DEPTH = 20
MAX_VALUES = 100_000  # after aliases are expanded
Place = tuple[str | int, ...]
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_HINTS = {
    r"'\\t'": "indent with spaces, not tabs",
    "escape": "in double quotes a backslash escapes; write paths with / or in single quotes",
    "alias": "put a value that starts with * in quotes",
    "single document": "a recipe is one document; remove the later ---",
    "mapping values": "check the indentation, and put a value that holds a colon in quotes",
    "could not find expected ':'": "a key ends with an ASCII colon and a space",
}


@dataclass
class Document:
    path: Path
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)

    def where(self, place: Place) -> str:
        """The line of a key or, if it is missing, of its parent."""
        while place and place not in self.lines:
            place = place[:-1]
        return f"{self.path}, line {self.lines[place]}"


class _Composer(yaml.SafeLoader):
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise yaml.MarkedYAMLError(problem=f"nested over {MAX_DEPTH} deep", problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        return "plain" if kind is yaml.ScalarNode and implicit[0] else "tag:yaml.org,2002:str"


def _scalar(node: yaml.ScalarNode) -> Any:
    text = node.value
    if node.tag != "plain":
        return text
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
        return int(text)
    if re.fullmatch(r"-?[0-9]+\.[0-9]+", text) and repr(float(text)) == text:
        return float(text)
    return _WORDS.get(text.lower(), text)


class _Builder:
    def __init__(self, document: Document) -> None:
        self.document, self.values = document, 0

    def _error(self, node: yaml.Node, cause: str) -> RecipeError:
        return RecipeError(f"{self.document.path}, line {node.start_mark.line + 1}: {cause}")

    def build(self, node: yaml.Node, place: Place, depth: int = 0) -> Any:
        self.values += 1
        if self.values > MAX_VALUES or depth > MAX_DEPTH:
            raise self._error(node, f"its aliases expand past the limit of {MAX_VALUES:,} values, {MAX_DEPTH} deep")
        if not re.fullmatch(r"plain|tag:yaml.org,2002:(str|int|float|bool|map|seq)", node.tag):
            raise self._error(node, f"the tag {node.tag} has no meaning in a recipe")
        self.document.lines.setdefault(place, node.start_mark.line + 1)
        if isinstance(node, yaml.ScalarNode):
            return _scalar(node)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*place, n), depth + 1) for n, item in enumerate(node.value)]
        return self._mapping(node, place, depth + 1)

    def _mapping(self, node: yaml.Node, place: Place, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be a word")
            if key.value == "<<":
                for part in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(part, yaml.MappingNode):
                        raise self._error(key, "<< merges only mappings")
                    merged = self.build(part, place, depth) | merged
                continue
            here = (*place, key.value)
            if key.value in own:
                raise self._error(key, f"{spell(here)}: is a duplicate of the key on line {self.document.lines[here]}")
            self.document.lines[here] = key.start_mark.line + 1
            own[key.value] = self.build(value, here, depth)
        return merged | own


def spell(place: Place) -> str:
    """A key with its parents: weather.paths[0]."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part[:60]}" for part in place).removeprefix(".")


def _syntax_error(path: Path, content: bytes, error: yaml.MarkedYAMLError) -> RecipeError:
    cause = ", ".join(part for part in (error.context, error.problem) if part)
    marks = sorted({mark.line + 1 for mark in (error.context_mark, error.problem_mark) if mark}) or [1]
    if "block" in (error.context or ""):  # the block's start says nothing of the fault
        marks, cause = marks[-1:], f"{cause}; check the indentation"
    hint = next((f"; {hint}" for pattern, hint in _HINTS.items() if re.search(pattern, cause)), "")
    if (space := content.find("\xa0".encode())) >= 0:
        line = content.count(b"\n", 0, space) + 1
        hint = f"; line {line} has a no-break space, as pasted text often does, where YAML needs a plain one"
    return RecipeError(f"{path}, line {' to '.join(map(str, marks))}: not valid YAML: {cause}{hint}")


def read_yaml(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise RecipeError(f"{path}: {error.strerror}") from error
    if len(content) > MAX_BYTES:
        raise RecipeError(f"{path}: is over the limit of {MAX_BYTES // 1000} kB for a recipe")
    try:
        root = yaml.compose(content, _Composer)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, content, error) from error
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise RecipeError(f"{path}, line {line}: is not UTF-8 text ({error.reason}); save it as UTF-8") from error
    except (ValueError, OverflowError) as error:  # an escape or a version number that is too large
        raise RecipeError(f"{path}: not valid YAML: {error}; {_HINTS['escape']}") from error
    if not isinstance(root, yaml.MappingNode):
        cause = "is empty" if root is None else "is not a recipe, whose lines look like `key: value`"
        raise RecipeError(f"{path}, line 1: {cause}")
    document = Document(path)
    document.data = _Builder(document).build(root, ())
    return document
