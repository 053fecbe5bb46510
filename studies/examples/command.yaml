# Tunes a program that takes command-line arguments and prints its result on the last line.
name: command
budget: {trials: 60}
objective: {goal: minimize}
space:
  x: {type: float, low: -5, high: 5}
  y: {type: float, low: -5, high: 5}
command: [awk, -v, "x={x}", -v, "y={y}", "BEGIN { print (x - 1) ^ 2 + (y + 2) ^ 2 }"]
