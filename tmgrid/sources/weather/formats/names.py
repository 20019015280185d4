"""What variables are called: short, long, CMIP, MERRA, NCEP and standard names, in lower case."""

import re

_ON_LEVELS = {
    "t": "t ta temp temperature air air_temperature tmp tmpprs tmp_prs temperature_isobaric var130",
    "q": "q qv hus shum spfh spfhprs specific_humidity specific_humidity_isobaric var133",
    "r": "r rh hur rhum rhprs relative_humidity relative_humidity_isobaric var157",
    "z": "z geopotential var129",
    "gh": "gh h zg hgt hgtprs geopotential_height geopotential_height_isobaric",
}
_AT_SURFACE = {
    "t2m": "t2m 2t var_2t var167 2m_temperature tas tmp2m tmp_2maboveground",
    "e2m": "e2m",
    "d2m": "d2m 2d var_2d var168 2m_dewpoint_temperature tdps t2mdew dpt2m dpt_2maboveground",
    "q2m": "q2m sh2 2sh qv2m huss spfh2m spfh_2maboveground",
    "sp": "sp ps var134 surface_pressure surface_air_pressure pressfc pres_surface pressure_surface",
    "lnsp": "lnsp var152 logarithm_of_surface_pressure",
    "zs": "zs z var129 geopotential geopotential_at_surface surface_geopotential phis orog surface_altitude hgtsfc "
    "hgt_surface geopotential_height_surface",
    "tcwv": "tcwv var137 total_column_water_vapour pwat pwatclm prw tqv atmosphere_mass_content_of_water_vapor "
    "precipitable_water_entire_atmosphere_single_layer",
}
_LEVEL_KINDS, _SURFACE_KINDS = (
    {name: kind for kind, names in table.items() for name in names.split()} for table in (_ON_LEVELS, _AT_SURFACE)
)
_NCL_SUFFIX = re.compile(r"_(p\d+_l100_g\w+|(gds)?\d+_isbl\w*)$")  # as in TMP_P0_L100_GLL0, and TMP_3_ISBL


def level_kind(name: object) -> str | None:
    return _LEVEL_KINDS.get(_NCL_SUFFIX.sub("", str(name).lower()))


def surface_kind(name: object) -> str | None:
    return _SURFACE_KINDS.get(str(name).lower())
