# Tunes a persistent worker process that runs many trials and reports metrics at each step.
name: worker
budget: {trials: 60}
workers: 2
objective: {metric: loss, goal: minimize}
space:
  learning_rate: {type: float, low: 1e-4, high: 1, log: true}
  solver:        {type: choice, values: [plain, momentum]}
  momentum:      {type: float, low: 0.5, high: 0.99, when: {solver: [momentum]}}
worker: [python3, worker.py]
