# Classifies ten CWRU classes. The test set uses a load that is absent from training.
name: cwru-loads
budget: {time: 2m}
trainer:
  model: auto
  data:
    recordings: ../data/cwru/ten_classes.csv
    sample_rate: 12000
    window: 2048
    split: {by: load, train: [0], validation: [2], test: [3]}
