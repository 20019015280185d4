# Trains offline on the demo product: run `tmgrid build demo.yaml` first.
# That is one winter hour, so these models only show the method. Do not use them on your own data.
target: tm
data: {source: product, recipe: demo.yaml, resolution: 1.0, places: 2000}
split: {station_share: 0.25}
models: [bevis, linear, svr, mlp, bp, psobp, grnn]
seed: 0
output: {directory: ../output/train-demo}
