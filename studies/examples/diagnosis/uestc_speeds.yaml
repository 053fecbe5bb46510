# Tests whether a model trained at one speed generalizes to other speeds.
name: uestc-speeds
budget: {time: 2m}
trainer:
  model: auto
  data:
    recordings: ../data/uestc/recordings.csv
    window: 2048
    split: {by: rpm, train: [800], validation: [1000], test: [1200, 1400]}
