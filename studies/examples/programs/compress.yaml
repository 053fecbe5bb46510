# Tunes an unmodified shell script that takes an argument and an environment variable. A regular
# expression extracts the result from its output.
budget: {trials: 20}
objective: {metric: bytes, goal: minimize}
space:
  level: {type: int, low: 1, high: 9}
  width: {type: int, low: 1, high: 6}
command: [./compress.sh, "{level}"]
env: {WIDTH: "{width}"}
result: {pattern: 'compressed to (\d+) bytes'}
