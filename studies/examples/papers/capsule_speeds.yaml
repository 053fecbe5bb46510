# The capsule paper's Tables 3 and 4 for one sensor, on UESTC instead of the paper's data.
# Nothing is tuned, so the validation accuracy corresponds to Table 3 (training speed), and the test
# accuracy by rpm to Table 4 (other speeds).
name: capsule-speeds
space: {}
trainer:
  model: capsule    # or wdcnn
  scaling: global
  epochs: 120
  batch_size: 24
  refit: false
  data:
    recordings: ../data/uestc/recordings.csv
    window: 2048
    hop: 518        # gives the paper's 848 training windows
    split: {by: rpm, train: [800], test: [1200, 1400]}
