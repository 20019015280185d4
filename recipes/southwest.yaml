# South-west China: Sichuan, Chongqing, Yunnan, Guizhou and Tibet. It needs a CDS account.
name: southwest
region: {west: 78, east: 111, south: 21, north: 37}
resolutions: [1.0, 0.25]
time: {start: -45d, end: latest, step: 1h}
weather: {source: cds}
terrain: {source: srtm15}
deadline: 6h
output: {directory: ../output/southwest}
