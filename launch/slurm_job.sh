#!/usr/bin/env bash
# The batch script that slurm.sh submits: slurm_job.sh JOB GRACE RESTARTS PARTS [ARGUMENT...].
# Slurm requeues a preempted job itself; this script does so at the time limit.
job=$1 grace=$2 restarts=$3 parts=$4 id=$SLURM_JOB_ID
shift 4
if [[ $SLURM_ARRAY_TASK_ID ]]; then
    # One task's SLURM_JOB_ID also names the whole array.
    id=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
    set -- "$@" "--part=$SLURM_ARRAY_TASK_ID/$parts"
fi

# Only this warning leads to a requeue. srun's status cannot: after one task's error, Slurm
# terminates the others, and srun returns the highest status.
warned=''
trap 'warned=yes' USR1
trap : TERM # Leaving now would cut short the tasks' save.

# srun does not always inherit --cpus-per-task.
srun --kill-on-bad-exit=1 "--cpus-per-task=$SLURM_CPUS_PER_TASK" \
    bash "$job/tree/launch/job.sh" run "$@" &
step=$!
running() { kill -0 $step 2>/dev/null; }

while running && [[ ! $warned ]]; do sleep 1; done
if running; then
    scancel --signal=TERM "$id"
    # Requeue before the limit, even if the tasks have not ended.
    waited=0
    while running && [[ $((waited++)) -lt $((grace * 3 / 4)) ]]; do sleep 1; done
fi
status=143
if ! running; then
    wait $step
    status=$?
fi

if [[ $warned && $status != 0 && $(squeue --noheader "--jobs=$id" --format=%T) == RUNNING ]]; then
    if [[ ${SLURM_RESTART_COUNT:-0} -lt $restarts ]]; then
        scontrol requeue "$id"
    else
        echo "Not requeued after $restarts restarts. The same command resumes." >&2
    fi
fi
exit $status
