# China from today to two days ahead, with no account. The first map takes one step, 10 to 100 MB.
# To have ERA5 replace the forecasts as it comes out, add the line  weather: {source: cds}
name: china-now
region: {west: 70, east: 140, south: 0, north: 55}
resolutions: [0.25]
time: {start: -1d, end: latest, step: 3h}
forecast: {source: gfs, ahead: 48h}
terrain: {source: bundled}
output: {directory: ../output/china-now}
