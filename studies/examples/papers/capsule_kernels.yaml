# The capsule paper's kernel size sweep (Figure 10), on UESTC instead of the paper's data.
# As in the paper, settings are compared at the speed furthest from the training speed.
name: capsule-kernels
optimizer: grid
prune: false
confirm: false
space:
  kernels: {type: list, length: {low: 1, high: 4}, item: {type: ordinal, values: [3, 8]}}
constraints: [len(kernels) == 1 or max(kernels) == 3]
trainer:
  model: capsule
  scaling: global
  epochs: 120
  refit: false
  data:
    recordings: ../data/uestc/recordings.csv
    window: 2048
    hop: 650
    split: {by: rpm, train: [800], validation: [1400], test: [1200]}
