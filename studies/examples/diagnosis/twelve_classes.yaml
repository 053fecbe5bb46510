# Classifies the twelve classes of the wavelet packet paper. The test set is a later segment of the
# same recordings.
name: twelve-classes
budget: {time: 2m}
trainer:
  model: auto
  data:
    recordings: ../data/cwru/twelve_classes.csv
    sample_rate: 12000
    window: 400
    split: {by: time}
