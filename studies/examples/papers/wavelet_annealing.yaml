# Row 7 of the wavelet packet paper's Table 2: simulated annealing over the two hyperparameters that
# the paper names, starting from the settings of row 6.
name: wavelet-annealing
budget: {trials: 30}
optimizer: classic
confirm: false
space:
  learning_rate: {type: float, low: 1e-4, high: 1e-1, log: true, start: 1e-3}
  epochs:        {type: int, low: 5, high: 60, start: 30}
trainer:
  model: wpt_cnn
  refit: false
  data:
    recordings: ../data/cwru/twelve_classes.csv
    sample_rate: 12000
    window: 400
    hop: 400
    split: {by: time}
