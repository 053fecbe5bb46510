# The capsule paper's three sensor fusion methods (Table 4), on CWRU's drive-end and fan-end sensors
# across loads. The paper's own data has two sensor directions on one bearing, across speeds.
name: capsule-fusions
space: {}
trainer:
  model: capsule    # or wdcnn
  fusion: stack     # or overlay, or single
  scaling: global
  epochs: 120
  batch_size: 24
  refit: false
  data:
    recordings: ../data/cwru/two_sensors.csv
    sample_rate: 12000
    window: 2048
    hop: 1070       # gives about the paper's 848 training windows
    split: {by: load, train: [0], test: [2, 3]}
