# Classifies four bearing states. The test set uses unseen bearings, with another fault size.
# There is only one healthy bearing, so each of its three loads is assigned to one fault size.
name: cwru-bearings
budget: {time: 2m}
trainer:
  model: auto
  data:
    recordings: ../data/rigs.csv
    where: {rig: cwru}
    label: state
    sample_rate: 12000
    window: 4096
    split: {by: size, train: [7], validation: [14], test: [21]}
