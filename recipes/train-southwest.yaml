# The experiment of Xie et al.: a small perceptron for south-west China, tested on a later year and just outside.
# It downloads each station's whole IGRA record, once. It has not been run on the archive.
target: tm
data:
  source: igra
  years: [2015, 2016, 2017, 2018]
  # A reconstruction: of the paper's 17 + 6 stations, only Yushu, Hanzhong and Qingyuan are known to be these.
  stations: [
    55299, 55591, 56137,                 # Tibet
    56146, 56187, 56571, 57516,          # Sichuan and Chongqing
    56739, 56778, 56964, 56985,          # Yunnan
    56691, 57816,                        # Guizhou
    57957, 59211, 59265, 59431,          # Guangxi
    56029, 57127, 59280, 57447, 57749, 57972,
  ]
split:
  test_years: [2018]
  test_stations: [56029, 57127, 59280, 57447, 57749, 57972]   # Yushu, Hanzhong, Qingyuan, Enshi, Huaihua, Chenzhou
models: [bevis, gpt3, mlp]
seed: 0
output: {directory: ../output/train-southwest}
