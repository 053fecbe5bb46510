# Classifies seven classes that differ in fault location and size. The test set uses another speed.
name: hit-speeds
budget: {time: 2m}
trainer:
  model: auto
  data:
    recordings: ../data/hit/recordings.csv
    sample_rate: 25600
    window: 8192
    split: {by: rpm, train: [600], validation: [900], test: [1200]}
