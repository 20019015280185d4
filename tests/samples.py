"""Small made-up files in each text format that tmgrid parses. No value in them is a measurement."""

import struct

SINEX_1 = """\
%=TRO 0.01 XYZ 20:010:00000 XYZ 20:001:00000 20:001:86400 P MIX
+SITE/ID
*CODE PT __DOMES__ T _STATION DESCRIPTION__ APPROX_LON_ APPROX_LAT_ _APP_H_
 AAAA  A 00000M001 P Somewhere, far         300 30  0.0  -0 30  0.0   120.0
-SITE/ID
+TROP/DESCRIPTION
 SOLUTION_FIELDS_1             TROTOT STDDEV
-TROP/DESCRIPTION
+TROP/STA_COORDINATES
 BBBB  A    1 P        0.000  6378237.000        0.000 IGS20  XYZ
-TROP/STA_COORDINATES
+TROP/SOLUTION
 AAAA 20:001:03600 2500.1  1.5
 BBBB 99:365:86400 2400.2  2.5
-TROP/SOLUTION
%=ENDTRO
"""

SINEX_2 = """\
%=TRO 2.00 XYZ 2020:010:00000 XYZ 2020:001:00000 2020:002:00000 P MIX
+TROP/DESCRIPTION
 TIME SYSTEM                   UTC
 TROPO PARAMETER NAMES         TGNTOT STDDEV TROTOT STDDEV
 TROPO PARAMETER UNITS          1e+03  1e+03      1      1
-TROP/DESCRIPTION
+SITE/ID
*STATION__ PT __DOMES__ T _STATION_DESCRIPTION__ _LONGITUDE _LATITUDE_ _HGT_ELI_ _HGT_MSL_
 AAAA00CHN  A 00000M001 P Somewhere              110.250000  30.500000   100.000   120.000
-SITE/ID
+TROP/SOLUTION
*STATION__ _____EPOCH____ TGNTOT STDDEV TROTOT STDDEV
 AAAA00CHN 2020:001:03600  0.100  0.020 2.5001 0.0015
 AAAA00CHN 2020:001:07200  0.100  0.020 2.5102 0.0016
-TROP/SOLUTION
%=ENDTRO
"""

BERNESE = """\
Made-up results                                                  02-JAN-20 00:00
--------------------------------------------------------------------------------
 A PRIORI MODEL:  -17   MAPPING FUNCTION:    8

 STATION NAME     FLG   YYYY MM DD HH MM SS   YYYY MM DD HH MM SS   MOD_U   CORR_U  SIGMA_U TOTAL_U

 AAAA 00000M001    A    2020 01 01 01 00 00                         2.3000  0.20010 0.00150 2.50010
 BBBB              A    2020 01 01 02 00 00   2020 01 01 04 00 00   2.3000  0.10020 0.00250 2.40020
"""

GAMIT = """\
* Estimated atmospheric values for AAAA. Height estimate:   100.0000 +/- 0.0100 m.
* Yr  Doy Hr Mn Sec  Total Zen  Wet Zen  Sig Zen    PW   Sig PW (mm)  Press (hPa)  Temp (K) ZHD (mm)
 2020   1  1  0  0.    2500.10   220.10    1.50   35.00    0.25        1000.00      290.00   2280.00
 2020   1  2  0  0.    2510.20   228.20    2.50   36.00    0.40        1001.00      291.00   2282.00
"""


def _labelled(*lines):
    return "".join(f"{text:60}{label}\n" for text, label in [*lines, ("", "END OF HEADER")])


PRIDE = (
    _labelled(("aaaa", "STATION"), ("ZWDcor", "ZENITH WET DELAY CORRECTION (meter)"))
    + "* Year   Mon   Day  Hour   Min       Sec        ZDD     ZWDini     ZWDcor\n"
    + "  2020     1     1     1     0  0.000000   2.300000   0.150000   0.050100\n"
    + "  2020     1     1     1     0 30.000000   2.300000   0.150000  -0.049800\n"
)

PRIDE_2_0 = (
    _labelled(("Zenith Tropospheric Delay", "COMMENT"), ("    30.00", "INTERVAL"))
    + "AAAA 2020  1  1  0 60  0.000000   2.300000   0.150000   0.050100\n"
    + "AAAA 2020  1  1  1  0 30.000000   2.300000   0.150000  -0.049800\n"
)


def _cost_section(station, weather_source, clock, ztd, weather):
    return f"""\
COST-716 V2.2a           E-GVAP                   TEST
{station} XXXXXXXXX           Somewhere [XX]
RECEIVER                 ANTENNA
   30.500000  250.250000     100.000     120.000       0.000
31-DEC-2019 23:45:00     01-JAN-2020 02:00:00
{"XYZ1":25}{"PROGRAM":25}{"ORBIT":25}{weather_source}
   15   60  360
00000075
   1
{clock} FFFFFFFF {ztd}    1.5   -9.9   -9.9{weather} 999.99 999.99  -9.99  -9.99 -99.999
   1
G001 5000.2    3.0   45.0   30.0
{"-" * 100}
"""


COST = _cost_section("AAAA", "OBS/LOCAL", " 23 45  0", "2500.1", " 1000.0  290.0   50.0")
COST += _cost_section("BBBB", "NWP/XYZ", "  0 15  0", "2400.2", " 1001.0  291.0   55.0")

GIPSYX = """\
631112400  0.000000000000000e+00  1.200000000000000e+03  0.000000000000000e+00 .Satellite.GPS01.Clk.Bias
631112400  1.000000000000000e-01  2.001000000000000e-01  1.500000000000000e-03 .Station.AAAA.Trop.WetZ
631112400  2.300000000000000e+00  2.300000000000000e+00  0.000000000000000e+00 .Station.AAAA.Trop.DryZ
631112400  0.000000000000000e+00  0.000000000000000e+00  1.000000000000000e-03 .Station.AAAA.State.Pos.X
631112400  6.378237000000000e+06  6.378237000000000e+06  1.000000000000000e-03 .Station.AAAA.State.Pos.Y
631112400  0.000000000000000e+00  0.000000000000000e+00  1.000000000000000e-03 .Station.AAAA.State.Pos.Z
631112700  1.000000000000000e-01  2.102000000000000e-01  2.500000000000000e-03 .Station.AAAA.Trop.WetZ
"""

RTKLIB = """\
$POS,2086,262800.000,6,0.0000,6378237.0000,0.0000,0.0100,0.0100,0.0100
$CLK,2086,262800.000,6,1,10.000,0.000,1.000,0.000
$TROP,2086,262800.000,6,1,2.5001,0.0015
$POS,2086,262830.000,6,0.0000,6378237.0000,0.0000,0.0100,0.0100,0.0100
$TROP,2086,262830.000,6,1,2.5102,0.0025
"""

BERNESE_COORDINATES = """\
Made-up coordinates                                              02-JAN-20 00:00
--------------------------------------------------------------------------------
LOCAL GEODETIC DATUM: IGS20             EPOCH: 2020-01-01 12:00:00

NUM  STATION NAME           X (M)          Y (M)          Z (M)     FLAG

  1  AAAA 00000M001          0.00000  6378237.00000        0.00000    A
 12  0012             -6378157.00000        0.00000        0.00000
"""

SUOMINET = """\
  1.01042  35.0   0.8 2500.1 1000.0  17.0  50.0   2.0 100.0 -99.9
366.98958  -9.9   0.0 2510.2  -99.9 -99.9 -99.9 -99.9 -99.9 -99.9
"""

MET_2 = (
    _labelled(
        ("     2.11           METEOROLOGICAL DATA", "RINEX VERSION / TYPE"),
        ("AAAA", "MARKER NAME"),
        ("    10    WS    WD    RI    HI    ZW    ZD    ZT    TD    HR", "# / TYPES OF OBSERV"),
        ("          PR", "# / TYPES OF OBSERV"),
        (f"{0:14.4f}" * 4, "PR SENSOR POS XYZ/H"),
    )
    + " 20  1  1  1  0  0    1.0    2.0    3.0    4.0    5.0    6.0    7.0   17.0\n       50.0 1000.0\n"
    + " 20  1  1  1 30  0    1.0           3.0    4.0    5.0    6.0    7.0 -999.9\n            1001.0\n"
)

MET_4 = (
    _labelled(
        ("     4.00           METEOROLOGICAL DATA", "RINEX VERSION / TYPE"),
        ("AAAA00CHN", "MARKER NAME"),
        ("     3    PR    TD    HR", "# / TYPES OF OBSERV"),
        (f"{0:14.4f}" * 3 + f"{80:14.4f}", "PR SENSOR POS XYZ/H"),
    )
    + " 2020 01 01 01 00 00 1000.0   17.0   50.0\n 2020 01 01 01 30 00 1001.0   18.0   55.0\n"
)

TABLES = [
    "station,time,lat,lon,height,ztd,ps,ts,note\n007,2020-01-31 06:00Z,30.5,110.25,120,2.5001,1000,290,a\n"
    'NA,2020-01-31T07:00+08:00,-30.5,290,12.5,2.4,n/a,291,"b, c"\n',
    "Delays\n\nSite;Date;Time (BJT);Latitude;Longitude;海拔;ZTD (mm);T (°C);RH\n"
    "北京;31.01.2020;06:00;30,5;110°15'E;1.200,5;2500,1;17,5;50%\n;;;;;;;;\n",
    "# id year doy hour minute ztd (mm) p\n AAAA 2020 31 6 0 2500.1 1000\n AAAA 2020 31 7 30 2500.2 1001\n",
    "name\tepoch\tztd\ttz\n\t\tmm\t\nA\t1/31/2020 6:00 PM\t2500\tAsia/Tokyo\nB\t31 Jan 2020\t2501\tUTC\n"
    "C\t2020:031:03600\t2502\tGPS\nD\t2020013106\t2503\t+8\n",
    "decimal_year,mjd,year,month,day,ztd\n2020.08265,58879.25,2020,1,31,2.5\n",
    "id lat lon hgt X Y Z since remark\nA 0 90 100 0 6378237 0 2020-01-01\nB 0 0 20 6378157 0 0 2020-01-01 a bc\n",
    "id,date,ztd (mm),sigma,times,Pressure (station)\nA,2020-01-31,2500,1,0,1000\nA,2020-01-31,2501,300,50400,999.5\n",
]

RECIPE = """\
name: box
region: &box {west: 70, east: 140, south: 0, north: 55}
resolutions: [1.0, 0.25]
time:
  start: 2020-01-01T06:00+08:00
  end: -5d
  step: 1h
weather: {source: cds, max_download: 50GB}
terrain:
  <<: {source: files}
  paths:
    - "srtm/*.hgt"
stations: ~/stations.csv
tm_models: [bevis, {file: a.nc, name: b}]
accuracy: {gnss: {source: ngl}}
output: {directory: out, formats: [zarr], keep: 30d}
"""


def flat_geoid(folder, monkeypatch, undulation=-20.0):
    """A geoid at one height everywhere, in NOAA's GTX format."""
    path = folder / "flat.gtx"
    path.write_bytes(struct.pack(">4d2i", -90, -180, 10, 10, 19, 36) + struct.pack(">f", undulation) * 19 * 36)
    monkeypatch.setenv("TMGRID_GEOID_GRID", str(path))


def saved(folder, content, name="table.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name
