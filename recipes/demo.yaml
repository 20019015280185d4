# China from the data inside the package: no download and no login.
# The weather is one real ERA5 step on a coarse 5.6 degree grid, so the fine detail comes from the terrain alone.
name: demo
region: {west: 70, east: 140, south: 0, north: 55}
resolutions: [1.0, 0.25]
weather: {source: demo}      # your own files: {source: files, paths: [era5/*.nc]}
terrain: {source: bundled}   # in steps of 28 m; for research, {source: srtm15} is one 8 MB download
output: {directory: ../output/demo}
