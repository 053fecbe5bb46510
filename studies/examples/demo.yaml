# The study that `tools/dev demo` runs, on simulated recordings written by lehr-simulate.
name: demo-simulated
budget: {trials: 16, time: 40s}
trainer:
  model: wdcnn
  data:
    recordings: recordings.csv
    window: 1024
    split: {by: rpm, train: [1700], validation: [1750], test: [1800]}
space:
  learning_rate: {type: float, low: 1e-4, high: 1e-1, log: true, start: 1e-3}
  epochs:        {type: int, low: 1, high: 8, start: 2}
  first_kernel:  {type: ordinal, values: [16, 32, 64, 128]}
  kernels:       {type: list, length: {low: 1, high: 4}, item: {type: ordinal, values: [3, 5, 7]}}
