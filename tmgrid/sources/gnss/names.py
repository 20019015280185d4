"""One station under its several spellings: POTS, pots and POTS00DEU."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

_NOT_NAMES = {"ztd", "zpd", "trop", "tro", "gnss", "gps", "met", "pwv", "cmonoc", "data"}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).upper()


def _short(name: str) -> str:
    """The four characters that start a long RINEX name."""
    return _folded(name)[:4] if re.fullmatch(r"\w{4}\d\d[A-Z]{3}", _folded(name)) else _folded(name)


def _spellings(names: Iterable[str], known: list[str]) -> Iterator[list[int]]:
    """For each name, the places of the known ones that may be the same station. Two long names that differ are not."""
    alike: dict[str, list[int]] = {}
    for n, name in enumerate(known):
        alike.setdefault(_short(name), []).append(n)
    for name in names:
        yield [
            n for n in alike.get(_short(name), []) if len(known[n]) != len(name) or _folded(known[n]) == _folded(name)
        ]


def match_names(names: Iterable[str], known: Iterable[str]) -> np.ndarray:
    """For each name, its place among the known ones, or -1 if there is none or more than one."""
    known = list(known)
    exact = {name: n for n, name in enumerate(known)}
    index, distinct = pd.factorize(names if isinstance(names, pd.Series) else pd.Series(list(names), dtype=object))
    places = [
        exact.get(name, found[0] if len(found) == 1 else -1)
        for name, found in zip(distinct, _spellings(distinct, known))
    ]
    return np.array([*places, -1], int)[index]


def matching_pairs(names: list[str], known: list[str]) -> Iterator[tuple[int, int]]:
    """The place of each name, with that of every known spelling of its station."""
    shared = set(names) & set(known)  # two spellings that both lists keep apart stay apart
    for place, (name, found) in enumerate(zip(names, _spellings(names, known))):
        monuments = {_folded(known[n]) for n in found if len(known[n]) > len(name)}
        for n in found:
            unclear = len(monuments) > 1 and len(known[n]) > len(name)
            if known[n] == name or not (unclear or {name, known[n]} <= shared):
                yield place, n


def name_in_file_name(file_name: str, known: Iterable[str] = ()) -> str:
    """The station of a file such as BJFS.txt, ztd_bjfs_2019.dat or BJFS2019.zpd."""
    stem, known = file_name.rsplit(".", 1)[0], list(known)
    words = [word for word in re.findall(r"[^\W_]+", stem) if word.lower() not in _NOT_NAMES] or [stem]
    words = [re.sub(r"^([A-Za-z]\w{3})\d{3,}$", r"\1", word) for word in words]
    listed = [known[n] for n in match_names([stem, *words], known) if n >= 0] if known else []
    return next(iter(listed + [word for word in words if not word.isdigit()]), words[0])
