# The accuracy product from end to end, offline. The terrain is real. The weather, the GNSS stations and their
# errors are simulated, so the maps show the method and say nothing about real delays.
name: demo-simulated
region: {west: 70, east: 140, south: 0, north: 55}
resolutions: [0.5]
time: {start: 2020-05-01, end: 2020-07-31, step: 6h}
weather: {source: simulated}
terrain: {source: bundled}
accuracy:
  gnss: {source: simulated, stations: 160}
  models: [smooth, rbf, mean]     # the first makes the grids
  split: {station_share: 0.25}    # held out, for calibration/report.html
output: {directory: ../output/demo-accuracy}
