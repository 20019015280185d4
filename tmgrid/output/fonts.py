"""Drawing users' text as typed, in whichever installed fonts have its characters."""

import logging
from contextlib import suppress
from functools import cache
from typing import Any

from matplotlib import font_manager, patheffects

log = logging.getLogger(__name__)
_FONT = "DejaVu Sans"  # comes with Matplotlib


@cache
def _installed_fonts() -> list[font_manager.FontEntry]:
    """Upright ones, the most suitable first. Matplotlib's own list lacks those installed since its first run."""
    manager = font_manager.fontManager
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError):  # such as a font of colour bitmaps
            manager.addfont(path)

    def preference(font: font_manager.FontEntry) -> tuple:
        is_simplified_chinese = font.name.endswith(" SC")
        return font.name != _FONT, font.weight != 400, "Sans" not in font.name, not is_simplified_chinese, font.name

    upright = [font for font in manager.ttflist if font.style == "normal" and "Last Resort" not in font.name]
    return sorted(upright, key=preference)


@cache
def _font_with(character: str) -> str | None:
    if " " <= character <= "~" or character in "°±":
        return _FONT
    for font in _installed_fonts():
        with suppress(OSError, RuntimeError):  # Matplotlib's list outlives the fonts
            if font_manager.get_font(font.fname).get_char_index(ord(character)):
                return font.name
    return None


@cache
def _is_truetype(family: str) -> bool:
    font = font_manager.get_font(next(font.fname for font in _installed_fonts() if font.name == family))
    return font.get_sfnt_table("maxp")["version"][0] == 1  # type: ignore[index]


@cache  # so that a build with many maps says it once
def _report_lacking(characters: str) -> None:
    log.warning(
        "no installed font has %r, so figures leave it out; for Chinese, Japanese or Korean install the font "
        "Noto Sans CJK (on Debian and Ubuntu, the package fonts-noto-cjk)",
        characters,
    )


def plain_text(text: str) -> dict[str, Any]:
    """Arguments that make Matplotlib draw text as typed: no TeX, and fonts for its script rather than empty boxes."""
    text = " ".join(text.split())
    fonts = {character: _font_with(character) for character in text}
    lacking = "".join(character for character, font in fonts.items() if not font)
    if lacking:
        _report_lacking(lacking)
        text = "".join(character for character in text if fonts[character]).strip(" :,_-")
    families = list(dict.fromkeys([_FONT, *filter(None, fonts.values())]))
    style = {"s": text, "family": families, "parse_math": False}
    if not all(map(_is_truetype, families[1:])):  # Matplotlib would embed it in a PDF as if it were, so draw outlines
        style["path_effects"] = [patheffects.Normal()]
    return style
