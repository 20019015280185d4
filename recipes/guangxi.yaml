# Guangxi, also on a grid finer than ERA5's: there the terrain gives the detail. It needs a CDS account.
name: guangxi
region: {west: 104, east: 112.5, south: 20.5, north: 26.5}
resolutions: [0.25, 0.1]
time: {start: -45d, end: latest, step: 1h}
weather: {source: cds}
terrain: {source: srtm15}
deadline: 6h
output: {directory: ../output/guangxi, formats: [zarr, netcdf, png, geotiff]}
