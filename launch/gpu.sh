#!/usr/bin/env bash
# Runs bevis-jax on this machine's GPUs. The job outlives the terminal.
#
#   launch/gpu.sh run [--gpus=0,1] [--each] -- ARGUMENT...
#   launch/gpu.sh logs|stop
#
#   --gpus=LIST       default: $CUDA_VISIBLE_DEVICES, or all
#   --each            for sweep and folds: one run on each GPU, then the summary
#   --name=NAME       tells jobs apart (default: bevis)
#   --grace=SECONDS   the time to save after stop (default: 120)
#   --dry-run         print the steps, change nothing

source "$(dirname "$0")/common.sh"
action=$1 gpus=$CUDA_VISIBLE_DEVICES each=''
[[ $action == -* ]] || shift || usage 1
parse "gpus= each" "$@"
refuse_forwarded
latest=$root/runs/launch/$name

ask() { bash "$latest/tree/launch/job.sh" "$@"; }

need_job() {
    refuse_arguments
    [[ -e $latest ]] || die "no job named $name was started here."
}

# Shows the log until the job ends, and exits as it did.
follow() {
    tail -n +1 -f "$latest"/log* &
    trap 'kill $! 2>/dev/null' EXIT
    while ask alive; do sleep 2; done
    sleep 1 # For tail to catch up.
    local result
    result=$(ask state)
    [[ $result == stopped || $result == lost ]] || exit "$result"
    say "The job was $result. The same command resumes it."
    exit 143
}

case $action in
run)
    need_arguments
    parts=()
    if [[ $each ]]; then
        need_parts --each
        [[ $gpus ]] || gpus=$(nvidia-smi --query-gpu=index --format=csv,noheader | paste -sd, -)
        need gpus
        IFS=, read -r -a parts <<<"$gpus"
    fi
    if [[ -e $latest ]] && ask alive; then
        die "$name is running. Use logs or stop, or choose another --name."
    fi
    pack_here
    act ln -sfn "$job" "$latest"
    act env ${gpus:+"CUDA_VISIBLE_DEVICES=$gpus"} bash "$job/tree/launch/job.sh" start "${parts[@]}"
    [[ ! $dry_run ]] || exit 0
    say "Started. Ctrl-C leaves it running; $0 stop --name=$name saves and stops it."
    follow
    ;;
logs)
    need_job
    if [[ $dry_run ]]; then act tail -f "$latest/log"; else follow; fi
    ;;
stop) need_job && act bash "$latest/tree/launch/job.sh" stop "$grace" ;;
*) usage 1 ;;
esac
