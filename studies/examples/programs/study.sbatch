#!/bin/bash
# usage: sbatch study.sbatch STUDY.yaml
# Runs the workers as Slurm job steps, and resumes the study after preemption or the time limit.
# Each step has the settings of the study's `launcher`, so request as much for each task of the job.
#SBATCH --ntasks=4
#SBATCH --time=4:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@60
#SBATCH --open-mode=append

lehr run "$1" --set launcher.kind=slurm --workers "$SLURM_NTASKS" &
runner_pid=$!
trap 'kill $runner_pid; wait $runner_pid; scontrol requeue "$SLURM_JOB_ID"' USR1
wait $runner_pid
