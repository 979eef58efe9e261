#!/usr/bin/env bash
# One shard of a study for each task of a job array, all into one folder on a shared disk:
#
#   sbatch --array=0-7 --cpus-per-task=4 scripts/study.sbatch 8 temper-tnn gap --out runs/gap
#
# The first argument is the number of shards, so that a single task can be submitted again with --array=3.
set -euo pipefail
shards=$1
shift
exec "$@" --shard "$SLURM_ARRAY_TASK_ID/$shards" --jobs "${SLURM_CPUS_PER_TASK:-1}" --threads 1
