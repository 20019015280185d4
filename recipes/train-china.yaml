# The experiment of Shi et al. (2023): BP, GRNN and PSO-BP on Chinese soundings. china.yaml takes psobp from here.
# It downloads each station's whole IGRA record, once. It has not been run on the archive.
target: tm
data:
  source: igra
  years: [2015, 2016, 2017, 2018]
  # The paper does not list its 88 stations. These are the 93 whose IGRA record runs from 2015 to at least 2023.
  stations: [
    50527, 50557, 50774, 50953, 51076, 51243, 51431, 51463, 51644, 51656, 51709, 51777, 51828, 51839, 52203,
    52267, 52323, 52418, 52533, 52681, 52818, 52836, 52866, 52983, 53068, 53463, 53513, 53543, 53614, 53772,
    53845, 53915, 54102, 54135, 54161, 54218, 54292, 54374, 54511, 54662, 54727, 54857, 55299, 55591, 56029,
    56046, 56080, 56137, 56146, 56187, 56492, 56571, 56651, 56691, 56739, 56778, 56964, 56985, 57083, 57127,
    57131, 57178, 57245, 57461, 57494, 57516, 57687, 57749, 57816, 57957, 57972, 57993, 58027, 58150, 58203,
    58238, 58362, 58424, 58457, 58606, 58633, 58665, 58725, 58847, 59023, 59134, 59211, 59265, 59280, 59293,
    59316, 59431, 59758,
  ]
split: {test_years: [2018]}
models: [bevis, gpt3, bp, grnn, psobp, anomaly]   # anomaly is tmgrid's own, refitted here
seed: 0
output: {directory: ../output/train-china}
