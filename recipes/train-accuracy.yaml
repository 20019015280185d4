# Models of the monthly accuracy of ZTD, from your own tables of pairs:
# station, time, lat, lon, height, ztd_model, ztd_gnss, and ts and es where known.
target: ztd_rms
data: {source: files, paths: [pairs/*.csv]}
terrain: {source: bundled}
constants: bevis1994   # those that gave ztd_model
split: {test_years: [2020], station_share: 0.25}
models: [mean, rbf, smooth]
seed: 0
output: {directory: ../output/train-accuracy}
