#!/usr/bin/env bash
# Runs bevis-jax on a Cloud TPU VM or pod slice, up to v6e.
#
#   launch/tpu.sh create --zone=Z --type=v5litepod-16 [--spot]
#   launch/tpu.sh run    --zone=Z [--type=v5litepod-16 [--spot]] -- ARGUMENT...
#   launch/tpu.sh logs   --zone=Z [--worker=N|all]
#   launch/tpu.sh stop|delete --zone=Z
#
# run copies, installs, starts and watches. With --type it creates a missing TPU, and with --spot
# too it replaces a preempted one. The job outlives this script; the same command watches it again.
#   --name=NAME       the TPU's name (default: bevis)
#   --project=ID      default: gcloud's
#   --runtime=NAME    default: the one for the type
#   --restarts=N      restarts after preemption (default: 50)
#   --grace=SECONDS   the time to save after stop (default: 120)
#   --dry-run         print the steps, change nothing
# Other options go to gcloud compute tpus queued-resources create.

source "$(dirname "$0")/common.sh"
action=$1 zone='' project='' type='' runtime='' spot='' worker=0 restarts=50
[[ $action == -* ]] || shift || usage 1
parse "zone= project= type= runtime= spot worker= restarts=" "$@"
need zone
need_numbers restarts
where=("--zone=$zone" ${project:+"--project=$project"})
[[ $action == run ]] || refuse_arguments
[[ $type && ($action == run || $action == create) ]] || refuse_forwarded
[[ ! $spot ]] || need type
case ${runtime:+given}$type in
'' | given*) ;;
v6e-*) runtime=v2-alpha-tpuv6e ;;
v5p-*) runtime=v2-alpha-tpuv5 ;;
v5litepod-*) runtime=v2-alpha-tpuv5-lite ;;
v[234]-*) runtime=tpu-ubuntu2204-base ;;
*) die "no runtime is known for $type: give --runtime. TPU7x and later need gke.sh." ;;
esac
latest=bevis-jax/latest # In each worker's home folder.

tpus() { act gcloud compute tpus "$@" "${where[@]}"; }

# on WORKERS COMMAND
on() { tpus tpu-vm ssh "$name" "--worker=$1" --ssh-flag=-oServerAliveInterval=30 "--command=$2"; }

on_latest() { on "$1" "test ! -e $latest || bash $latest/tree/launch/job.sh $2"; }

# Unlike describe, list tells a missing TPU (no output) from a failed request (its status).
listed() {
    tpus "$1" list "--format=value(name.basename(),$2)" | awk -v name="$name" '$1==name {print $2}'
}

# The state of the queued resource or, for a TPU that was made without one, of the TPU.
state() {
    local queued
    queued=$(listed queued-resources state.state) || return
    if [[ $queued ]]; then echo "$queued"; else listed tpu-vm state; fi
}

create() {
    tpus queued-resources create "$name" "--node-id=$name" "--accelerator-type=$type" \
        "--runtime-version=$runtime" ${spot:+--spot} "${forwarded[@]}"
}

delete() {
    local queued
    queued=$(listed queued-resources state.state)
    if [[ $queued || $dry_run ]]; then
        tpus queued-resources delete "$name" --force --quiet
    else
        tpus tpu-vm delete "$name" --quiet
    fi
}

# Waits for the TPU, and replaces it if it was preempted.
acquire() {
    local now shown='' failures=0
    while [[ ! $dry_run ]]; do
        now=$(state) || now=UNKNOWN
        [[ $now == "$shown" ]] || say "$name is ${now:-missing}."
        shown=$now
        case $now in
        ACTIVE | READY) return 0 ;;
        '') die "there is no TPU $name in $zone. With --type, run creates it." ;;
        STOPPED | TERMINATED) die "$name is $now. Start or delete it." ;;
        SUSPENDED | FAILED | PREEMPTED)
            [[ $spot ]] || die "$name is $now. Only with --type and --spot does run replace it."
            [[ $now != FAILED || $((failures++)) == 0 ]] || die "the request for $name failed twice."
            delete
            create
            ;;
        esac
        sleep 30
    done
}

# Starts the job only once every worker has it, or some would wait for the others in vain.
launch() {
    local archive=bevis-jax-$stamp.tar.gz folder=bevis-jax/$stamp-$attempt
    local unpack="mkdir -p $folder && tar -xzf $archive -C $folder"
    local adopt="rm -f $archive && ln -sfn ${folder#*/} $latest && cd $folder/tree"
    tpus tpu-vm scp "$scratch/job.tar.gz" "$name:$archive" "--worker=$workers" &&
        on "$workers" "$unpack && bash $folder/tree/launch/job.sh install tpu" &&
        on "$workers" "$adopt && $platform bash launch/job.sh start"
}

# Whether the TPU is known to have gone.
gone() {
    local now
    now=$(state) && [[ $now != ACTIVE && $now != READY ]]
}

# Returns when the job was interrupted; exits when it has ended in any other way.
watch() {
    local reports states
    say "Watching. Ctrl-C leaves the job running; $0 logs --name=$name --zone=$zone shows it."
    until gone; do
        # Judge only when all answer: a preempted worker's peers fail as if by an error.
        if reports=$(on_latest "$workers" report 2>/dev/null); then
            states=" $(awk '$1=="job" {printf "%s ", $2}' <<<"$reports")"
            if [[ $states =~ ^(\ 0)+\ $ ]]; then
                on 0 "tail -n 30 $latest/log" || true
                say "Finished. $name is billed until: $0 delete --name=$name --zone=$zone"
                exit 0
            elif [[ $states == *" stop"* ]]; then
                say "The job was stopped. The same command resumes it."
                exit 143
            elif [[ $states == *" 143 "* || $states == *" lost "* || $states == " " ]]; then
                return 0
            elif [[ $states =~ \ [1-9] ]]; then
                on_latest all "stop $grace" || true
                if gone; then return 0; fi
                on "$workers" "tail -n 30 $latest/log" || true
                die "the job failed (workers:${states% }). $name is kept, and still billed."
            fi
        else
            say "Not every worker answers. Trying again."
        fi
        sleep 30
    done
}

run() {
    need_arguments
    local workers=all platform='' attempt=0 now running='' started=''
    if distributable; then
        need_bucket
        distribute
    else
        workers=0 platform=JAX_PLATFORMS=cpu # One host cannot use a slice's chips alone.
    fi
    make_scratch
    pack "$scratch/job" # Once, so that a restart runs the same code.
    act env COPYFILE_DISABLE=1 tar -czf "$scratch/job.tar.gz" -C "$scratch/job" .
    now=$(state)
    if [[ ! $now && $type ]]; then create; fi
    if [[ $dry_run ]]; then launch && exit; fi

    if [[ $now == ACTIVE || $now == READY ]]; then
        running=$(on_latest all report | sed -n 's/^job running //p' | sort -u)
        if [[ $running ]]; then
            [[ $running == "$(cksum <"$scratch/job/arguments")" ]] ||
                die "$name is running another command. Stop that first."
            say "This command is already running, with the code that it was launched with."
        fi
    fi
    while true; do
        if [[ ! $running ]]; then acquire; fi
        if [[ $running ]] || launch; then
            started=yes running=''
            watch
        fi
        sleep 60 # The TPU's state lags behind a preemption.
        if ! gone; then
            on_latest all "stop $grace" || true
            [[ $started ]] || die "could not start the job. $name is kept, and still billed."
        fi
        [[ $((attempt++)) -lt $restarts ]] || die "interrupted, with no --restarts left."
        say "Interrupted. Starting again."
    done
}

case $action in
create) need type && create && acquire ;;
run) run ;;
logs) on "$worker" "tail -n 100 -f $latest/log" ;;
stop) on_latest all "stop $grace" ;;
delete) delete ;;
*) usage 1 ;;
esac
