#!/usr/bin/env bash
# Runs bevis-jax on a TPU slice in Google Kubernetes Engine, through xpk.
#
#   launch/gke.sh create --cluster=C --zone=Z --type=v5litepod-16 --spot|--on-demand|...
#   launch/gke.sh run    --cluster=C --zone=Z --type=v5litepod-16 -- ARGUMENT...
#   launch/gke.sh status|stop --cluster=C --zone=Z     the workload
#   launch/gke.sh delete --cluster=C --zone=Z          the cluster
#
#   --name=NAME       the workload's name (default: bevis)
#   --project=ID      default: gcloud's
#   --restarts=N      restarts after preemption (default: 50)
#   --grace=SECONDS   the time to save before a pod is killed (default: 120)
#   --dry-run         print the steps, change nothing
# Other options of create and run go to xpk.

source "$(dirname "$0")/common.sh"
action=$1 cluster='' zone='' project='' type='' restarts=50
[[ $action == -* ]] || shift || usage 1
parse "cluster= zone= project= type= restarts=" "$@"
need cluster zone
need_numbers restarts
where=("--cluster=$cluster" "--zone=$zone" ${project:+"--project=$project"})
[[ $action == run ]] || refuse_arguments
[[ $action == run || $action == create ]] || refuse_forwarded

case $action in
create)
    need type
    act xpk cluster create "${where[@]}" "--tpu-type=$type" --num-slices=1 "${forwarded[@]}"
    ;;
run)
    need type
    need_arguments
    # xpk's wrapper signals only its own child, hence exec.
    pod='bash tree/launch/job.sh install tpu && exec bash tree/launch/job.sh run'
    if distributable; then
        need_bucket
        distribute
    else
        pod="export JAX_PLATFORMS=cpu; [ \${JOB_COMPLETION_INDEX:-0} = 0 ] || exit 0; $pod"
    fi
    make_scratch
    pack "$scratch"
    # xpk restarts after statuses 42 and 127 to 255 only, so an ordinary error ends the workload.
    act xpk workload create "${where[@]}" "--workload=$name" "--tpu-type=$type" \
        --base-docker-image=python:3.13 "--script-dir=$scratch" "--max-restarts=$restarts" \
        "--termination-grace-period-seconds=$grace" "--command=$pod" "${forwarded[@]}"
    ;;
status) act xpk workload list "${where[@]}" "--filter-by-job=$name" ;;
stop) act xpk workload delete "${where[@]}" "--workload=$name" ;;
delete) act xpk cluster delete "${where[@]}" ;;
*) usage 1 ;;
esac
