"""The sounding parsers, for tests.fuzzing. For a long run: python -m tests.fuzzing_soundings PARSER SECONDS [SEED]"""

import sys

from tests import fuzzing
from tests.soundings import bufr, csv, igra, level_table, levels, micaps, new_page, old_page, station_list
from tmgrid import read_soundings
from tmgrid.sources.soundings.read import read_station_list


def _plausible(path):
    table = read_soundings(path).table
    tm, pwv = table.tm.to_numpy(), table.pwv.to_numpy()
    assert ((tm > 170) & (tm < 335) & (pwv > 0) & (pwv < 110)).all() and table.time.notna().all(), "implausible"


_STATIONS = station_list(
    ("CHM00059758", 20, 110.25, 70, 1956, 2024), ("ZZV00000001", -98.8888, -998.8888, -998.8, 1990, 2024)
)
PARSERS = {
    "igra": (_plausible, "a.txt", [igra(levels()) + igra(levels(5), hour="99", launch="1130")]),
    "igra-stations": (read_station_list, "list.txt", [_STATIONS]),
    "wyoming-pages": (_plausible, "a.html", [old_page(levels()), new_page(levels()) + old_page(levels(5))]),
    "wyoming-csv": (_plausible, "a.csv", [csv(levels()), csv(levels()).replace(",", ";") * 2]),
    "bufr": (_plausible, "a.bufr", [bufr(levels()) * 2, bufr(levels(), stations=2)]),
    "micaps": (_plausible, "a.000", [micaps(levels()), micaps(levels(5)) * 2]),
    "levels": (_plausible, "a.csv", [level_table(levels()), level_table(levels()).replace(",", ";") * 2]),
}

if __name__ == "__main__":
    fuzzing.PARSERS |= PARSERS
    _plausible(__file__)  # load the kernels before any input is timed
    sys.exit(fuzzing.main(*sys.argv[1:]))
