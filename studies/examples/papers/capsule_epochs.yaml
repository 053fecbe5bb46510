# The capsule paper's epoch count sweep (Figure 9), on UESTC instead of the paper's data.
# As in the paper, settings are compared at the speed furthest from the training speed.
name: capsule-epochs
optimizer: grid
prune: false
confirm: false
space:
  epochs: {type: ordinal, values: [10, 30, 50, 70, 100, 120]}
trainer:
  model: capsule
  scaling: global
  kernels: [8]
  refit: false
  data:
    recordings: ../data/uestc/recordings.csv
    window: 2048
    hop: 650
    split: {by: rpm, train: [800], validation: [1400], test: [1200]}
