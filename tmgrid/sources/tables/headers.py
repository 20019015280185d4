"""What a column's header means: one of our names, and a note such as a unit or a time zone."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from tmgrid.core.zones import parse_zone
from tmgrid.sources.tables.units import is_unit, quantity

# Our name, then the other spellings from the surest to the least sure, without case, spaces or punctuation.
_SPELLINGS = {
    "station": "stationid siteid site stationcode sitecode stn stnid sta stid 站号 区站号 站点编号 台站号 测站 站点 "
    "台站 stationname sitename marker markername 站名 测站名 测站名称 站点名称 台站名 点名 id code name",
    "time": "datetime epoch timestamp validtime obstime 时间 观测时间 日期时间 历元 时刻",
    "date": "日期 yyyymmdd",
    "year": "yr yyyy 年 年份",
    "month": "mon 月 月份",
    "day": "日",
    "doy": "dayofyear 年积日",
    "hour": "hr hh 时 小时 时次",
    "minute": "min 分 分钟",
    "second": "sec ss sod secondofday secondsofday secofday seconds secs 秒",
    "decimal_year": "decyear decyr fractionalyear 小数年",
    "mjd": "",
    "zone": "timezone tz 时区",
    "lat": "latitude 纬度 北纬",
    "lon": "longitude long lng 经度 东经",
    "height": "orthometricheight heightabovegeoid heightabovesealevel heightmsl mslheight heightasl hmsl hgtmsl "
    "elevationmsl altitudemsl 海拔 海拔高 海拔高度 正高 正常高",
    "ellipsoidal_height": "ellipsoidheight heightellipsoidal heightaboveellipsoid ellheight hell hae geodeticheight "
    "hellips hellip hellipsoid hellipsoidal heightell heightellipsoid ellh ellhgt ellipsoidalh hgteli 大地高 椭球高",
    "any_height": "height elevation altitude elev alt hgt stationheight h 高程 高度",
    "ztd": "trotot zpd totaldelay zenithtotaldelay zenithdelay 天顶总延迟 总延迟 对流层延迟",
    "ztd_sigma": "sigmaztd ztdstd ztdstddev ztderror ztderr ztduncertainty sigztd ztdsig stdztd ztdsd ztdstdev "
    "trototstddev trototsigma",
    "ztd_model": "",
    "ztd_gnss": "",
    "zhd": "",
    "zwd": "",
    "pwv": "可降水量",
    "tm": "加权平均温度",
    "ps": "surfacepressure stationpressure stnpress stnpressure airpressure pressure press pres 本站气压 气压 p",
    "ts": "surfacetemperature airtemperature temperature temp t2m 气温 温度 t",
    "es": "vapourpressure vaporpressure watervapourpressure watervaporpressure 水汽压 水气压 e",
    "rh": "relativehumidity relhum relhumidity relh humidity 相对湿度 湿度",
    "dew_point": "dewpointtemperature dewpointtemp d2m 露点 露点温度",
}
_MEANINGS = {
    spelling: (name, rank)
    for name, others in _SPELLINGS.items()
    for rank, spelling in enumerate([name.replace("_", ""), *others.split()])
}
TIME_PARTS = ("time", "date", "year", "month", "day", "doy", "hour", "minute", "second", "decimal_year", "mjd")
HEIGHTS = ("height", "ellipsoidal_height", "any_height")
_DATUMS = {
    "height": r"\b(a?msl|m?asl|geoid|egm ?96|orthometric|sea level)\b|海拔|正高|正常高",
    "ellipsoidal_height": r"\b(ellipsoid(al)?|hae)\b|椭球|大地高",
}
_LOCAL = ("local", "lt", "lst", "cst", "est", "edt", "pst", "pdt", "mst", "cet", "cest", "ist", "bst", "地方时", "当地")
# In brackets, words that say nothing of the unit, and words that make it another quantity than ours.
_REMARKS = (
    r"(?i)(?<![^\s,;])([xyzblhptφϕλ]|(wgs|nad|etrs|itrf|igs|cgcs) ?\d+|(at )?(station|stn|surface)( level)?|qfe|air"
    r"|dry bulb|(at )?(2|1\.5) ?m|gnss|gps|obs(erved)?|measured|mean|avg|instant)(?![^\s,;])"
)
_OTHER_QUANTITY = r"(?i)\b(sea.level|m?slp?|qnh|qff|max(imum)?|min(imum)?|wet.bulb|soil)\b"


class Header(NamedTuple):
    name: str  # ours, or empty for a column that passes through
    note: str = ""
    rank: int = 0  # of two columns with one name, the lower counts


def _key(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.lower())


def _is_zone(text: str) -> bool:
    try:
        return text.lower() in _LOCAL or bool(parse_zone(text))
    except ValueError:
        return False


def is_note(name: str, text: str) -> bool:
    """Whether text can be a column's unit or zone."""
    return _is_zone(text) if name in TIME_PARTS else is_unit(name, text)


def _split_bare_note(text: str) -> tuple[str, str]:
    """Notes without brackets: ztd_mm, T/℃, time UTC+8, 北京时间, local time."""
    if _key(text) in _MEANINGS and "/" not in text:
        return text, ""
    for gap in re.finditer(r"[\s_/,]+|(?=[°%])", text):
        left, right = text[: gap.start()], text[gap.end() :]
        if _key(left) in _MEANINGS and is_note(_MEANINGS[_key(left)][0], right):
            return left, right
        if _key(right) in ("time", "date", "datetime") and _is_zone(left):
            return right, left
    return ("time", text) if _is_zone(text) and len(text) > 1 and text[0].isalpha() else (text, "")


def _with_datum(stem: str, header: Header) -> Header:
    note = header.note.lower().replace(".", "")
    for name, pattern in _DATUMS.items():
        if re.search(pattern, note):
            return Header(name, re.sub(rf"{pattern}|above|the|wgs ?84|[,;]", "", note).strip())
    if _key(stem) == "height":  # only as we spell it does it say its datum
        return Header("height" if stem.strip("#% ") == "height" else "any_height", header.note, 1)
    return header


@lru_cache(4096)
def parse_header(text: str) -> Header:
    if len(text) > 80:
        return Header("")
    text = unicodedata.normalize("NFKC", text).strip()
    if brackets := re.fullmatch(r"(.+?)[\s/_]*[(\[](.*)[)\]]", text, re.DOTALL):
        stem, note = brackets[1], re.sub(r"[()\[\]]+", " ", brackets[2]).strip()
        if _key(stem) not in _MEANINGS:
            stem, bare = _split_bare_note(stem)
            note = bare or note
    else:
        stem, note = _split_bare_note(text)
    name, rank = _MEANINGS.get(_key(stem), ("", 0))
    if name in ("ps", "ts", "rh") and re.search(_OTHER_QUANTITY, note):
        return Header("")
    if quantity(name) and not is_unit(name, note):
        note = re.sub(_REMARKS, "", note).strip(" ,;")
    header = Header(name, note, rank)
    return _with_datum(stem, header) if name in HEIGHTS else header
