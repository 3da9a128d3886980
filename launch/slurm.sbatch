#!/usr/bin/env bash
# Trains on a Slurm cluster, with one process for each GPU. Submit it from the checkout:
#
#   sbatch [--nodes=N] launch/slurm.sbatch --config=configs/NAME.py --workdir=DIR [FLAG...]
#
# After a preemption, or two minutes before the time limit, it saves and goes back in the queue.
#
#SBATCH --job-name=semai
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
set -euo pipefail

out_of_time=
trap 'out_of_time=yes; scancel --signal=TERM "$SLURM_JOB_ID"' USR1
trap : TERM # Slurm sends it to the trainers too, and they need a moment to save.

# Since Slurm 22.05, srun does not inherit the job's --cpus-per-task, and would give each task one.
srun --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" launch/host.sh "$@" --detect_cluster &
step=$!
while kill -0 "$step" 2>/dev/null; do wait "$step" || true; done
status=0
wait "$step" || status=$?

[[ -z $out_of_time ]] || scontrol requeue "$SLURM_JOB_ID"
exit "$status"
