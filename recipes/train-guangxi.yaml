# The experiment of Li et al.: support-vector regression against two lines, station by station, on monthly means.
# It downloads each station's whole IGRA record, once. It has not been run on the archive.
target: tm
data:
  source: igra
  years: [2013, 2014, 2015]
  stations: [57957, 59211, 59265, 59431]   # Guilin, Baise, Wuzhou, Nanning
split: {test_years: [2015]}                # the paper's scores are those called test_years_monthly
models:
  - {name: linear, per_station: true, monthly: true}
  - {name: linear, label: linear3, inputs: [ps, ts, es], per_station: true, monthly: true}
  - {name: svr, epsilon: 0.01, per_station: true, monthly: true}
seed: 0
output: {directory: ../output/train-guangxi}
