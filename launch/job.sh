#!/usr/bin/env bash
# What a launcher calls on the machine that computes. A job is a folder:
#   tree/       the working tree at the launch, with this script
#   config/     a copy of the config file, if one was named
#   arguments   the bevis-jax command line, each word ended by a zero byte
#   venv/       made by install
#   pid, log*, status, stopped   made by start and stop
set -eo pipefail
job=$(cd "$(dirname "$0")/../.." && pwd -P)

# install EXTRA. uv brings its own Python where the machine's is too old, as on TPU images.
install() (
    cd "$job/tree"
    if ! command -v uv >/dev/null; then
        python3 -m pip install --quiet --upgrade --target ../uv uv
        PATH=$job/uv/bin:$PATH
    fi
    uv venv --quiet --no-project --allow-existing --python "${UV_PYTHON:-3.13}" ../venv
    uv pip install --quiet --python ../venv/bin/python --editable ".[$1]"
)

# run [ARGUMENT...]: becomes bevis-jax, so that signals reach it.
run() {
    local word words=() previous=''
    while IFS= read -r -d '' word; do
        if [[ $previous == --config && $word == JOB/* ]]; then word=$job/${word#JOB/}; fi
        words+=("$word")
        previous=$word
    done <"$job/arguments"
    export PYTHONUNBUFFERED=1 PYTHONPATH=$job/tree${PYTHONPATH:+:$PYTHONPATH}
    exec "$job/venv/bin/bevis-jax" "${words[@]}" "$@"
}

# start [GPU...]: runs the job out of reach of the terminal; with GPUs, one part on each.
start() {
    mkdir "$job/started" 2>/dev/null || return 0 # gcloud repeats a command if ssh drops.
    local gpu
    for gpu; do : >"$job/log-gpu-$gpu"; done
    : >"$job/log"
    set -m # A process group of its own.
    trap '' HUP
    bash "$job/tree/launch/job.sh" supervise "$@" </dev/null >>"$job/log" 2>&1 &
    echo $! >"$job/pid"
}

# Waits for the processes, and sets $result if one fails. An error outranks an interruption.
collect() {
    local pid code
    for pid; do
        # A signal ends `wait` early.
        while code=0 && { wait "$pid" || code=$?; } && kill -0 "$pid" 2>/dev/null; do :; done
        if [[ $code != 0 && ($result == 0 || $result == 143) ]]; then result=$code; fi
    done
}

supervise() {
    local gpu part=0 pids=() result=0
    trap 'kill -TERM $(jobs -p) 2>/dev/null || true' TERM
    for gpu; do
        part=$((part + 1))
        CUDA_VISIBLE_DEVICES=$gpu run "--part=$part/$#" >>"$job/log-gpu-$gpu" 2>&1 &
        pids+=($!)
    done
    collect "${pids[@]}"
    if [[ $result == 0 ]]; then # The whole job, or the summary of its parts.
        run &
        collect $!
    fi
    echo $result >"$job/status"
}

alive() {
    [[ -s $job/pid && $(ps -ww -o args= -p "$(cat "$job/pid")") == *job.sh\ supervise* ]]
}

# Prints running, stopping, stopped, the exit status, or lost if the machine went down.
state() {
    if alive; then
        if [[ -e $job/stopped ]]; then echo stopping; else echo running; fi
    elif [[ -e $job/stopped ]]; then
        echo stopped
    else
        cat "$job/status" 2>/dev/null || echo lost
    fi
}

# stop SECONDS: the time to save. A process that waits for a dead peer never ends by itself.
stop() {
    alive || return 0
    local pid waited=0
    pid=$(cat "$job/pid")
    : >"$job/stopped"
    kill -TERM "$pid" 2>/dev/null || true
    while alive && [[ $((waited++)) -lt $1 ]]; do sleep 1; done
    kill -KILL -- "-$pid" 2>/dev/null || true
}

case $1 in
install | run | start | supervise | alive | state | stop) "$@" ;;
report) echo "job $(state) $(cksum <"$job/arguments")" ;;
*) exit 2 ;;
esac
