# Rows 1 to 6 of the wavelet packet paper's Table 2, untuned: `model` and `features` select the row.
# The paper's sample counts imply non-overlapping windows.
name: wavelet-once
space: {}
trainer:
  model: wpt_cnn
  features: packets
  refit: false
  data:
    recordings: ../data/cwru/twelve_classes.csv
    sample_rate: 12000
    window: 400
    hop: 400
    split: {by: time}
