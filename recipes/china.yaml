# The nightly product, from ERA5 through today to two days ahead. The first run downloads about 17 GB.
# ERA5 needs a CDS account. Without one, the forecast steps are published, and the run says how to get a key.
name: china
region: {west: 70, east: 140, south: 0, north: 55}
resolutions: [1.0, 0.25]
time: {start: -45d, end: latest, step: 1h}   # steps that leave the window stay in the store
weather: {source: cds}
forecast: {source: gfs, ahead: 48h}          # fills every step that ERA5 lacks
terrain: {source: srtm15}
tm_models:
  - bevis
  - gpt3
  - anomaly
  - {name: psobp, recipe: train-china.yaml}  # trained on first use, after the night's Tm is published
accuracy: {gnss: {source: ngl}}              # monthly ZTD accuracy, calibrated on public GNSS stations
deadline: 6h                                 # what is left then waits for the next night
output: {directory: ../output/china}
