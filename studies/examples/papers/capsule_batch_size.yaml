# The capsule paper's batch size sweep (Figure 8), on UESTC instead of the paper's data.
# As in the paper, settings are compared at the speed furthest from the training speed.
name: capsule-batch-size
optimizer: grid
prune: false
confirm: false
space:
  batch_size: {type: ordinal, values: [8, 10, 16, 20, 24, 32, 64]}
trainer:
  model: capsule
  scaling: global
  kernels: [8]
  epochs: 70
  refit: false
  data:
    recordings: ../data/uestc/recordings.csv
    window: 2048
    hop: 650
    split: {by: rpm, train: [800], validation: [1400], test: [1200]}
