# Classifies three bearing states. The test set comes from another machine, so the study uses
# envelope features, the only ones that can be expected to transfer.
name: other-rig
budget: {time: 2m}
trainer:
  model: linear
  features: envelope
  data:
    recordings: ../data/rigs.csv
    label: state
    where: {state: [normal, inner, outer]}
    sample_rate: 12000
    window: 4096
    split: {by: rig, train: [cwru], test: [hit]}
