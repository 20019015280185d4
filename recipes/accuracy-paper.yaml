# The experiment of Zhang Shuang, Chen, Liu, Liu and Wang, for someone who has CMONOC's delays of 2017-2020.
# It takes 1,461 days of hourly ERA5: about 484 GB from the CDS, which pass through the cache and are not kept.
# The scores land in calibration/report.html, and the paper's maps are those of March and August 2019.
name: paper
region: {west: 70, east: 140, south: 0, north: 55}
resolutions: [1.0]
time: {start: 2017-01-01, end: 2020-12-31, step: 1h}
weather: {source: cds, max_download: 500GB}
terrain: {source: srtm15}          # the paper has SRTM3: {source: files, paths: [srtm/*.hgt]}
constants: zhang
accuracy:
  gnss:
    source: files
    paths: [cmonoc/**/*]           # a file per station, named after it; SINEX and the other formats need no `table`
    stations: cmonoc-stations.csv  # station, lat, lon, ellipsoidal_height
    table: {columns: [decimal_year, ztd (mm), "-"]}
  split: {test_years: [2020], station_share: 0.248}   # 61 of 246 stations; ours are drawn at random
  models:
    - {name: rbf, search: paper, weather_units: 136, terrain_units: 18, particles: 200, iterations: 1000}
    - {name: rbf, label: rbf_widths, weather_units: 136, terrain_units: 18}
    - smooth
    - mean
output: {directory: ../output/accuracy-paper, formats: [zarr, png]}
