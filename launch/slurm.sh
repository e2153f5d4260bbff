#!/usr/bin/env bash
# Submits bevis-jax to Slurm, with one task for each GPU. Run it on a login node.
#
#   launch/slurm.sh [OPTION...] -- ARGUMENT...
#
#   --nodes=N                  default: 1
#   --gpus-per-node=[TYPE:]N   default: 1; 0 for a CPU job
#   --cpus-per-task=N          default: 8
#   --parts=N         for sweep and folds: an array of N such jobs, then the summary
#   --name=NAME       the job's name (default: bevis)
#   --grace=SECONDS   save and requeue this long before the time limit (default: 120)
#   --restarts=N      stop requeueing after N restarts (default: 50)
#   --dry-run         print the steps, change nothing
# Other options go to sbatch: --partition=gpu --time=12:00:00 --mem=64G.

source "$(dirname "$0")/common.sh"
nodes=1 gpus_per_node=1 cpus_per_task=8 parts=0 restarts=50
parse "nodes= gpus-per-node= cpus-per-task= parts= restarts=" "$@"
need_arguments
need_numbers nodes cpus_per_task parts restarts
[[ $gpus_per_node =~ ^(.+:)?(0|[1-9][0-9]*)$ ]] || die "--gpus-per-node takes N or TYPE:N."
gpus=${BASH_REMATCH[2]}
for option in "${forwarded[@]}"; do
    case $option in
    --ntasks* | --gpus* | --gres=*gpu* | --array* | --signal* | --chdir*)
        die "$option would upset the job's layout. Use --nodes, --gpus-per-node and --parts."
        ;;
    esac
done
[[ $parts == 0 ]] || need_parts --parts

tasks=1 # On each node. JAX gives a task the one GPU that its SLURM_LOCALID numbers.
if distributable; then
    [[ $gpus == 0 ]] || tasks=$gpus
else
    [[ $nodes == 1 ]] || die "${arguments[0]} runs on one node."
fi
# Not packed with the job, since the summary of an array is one process.
spread=()
if [[ $((nodes * tasks)) -gt 1 ]] && ! given --distributed >/dev/null; then
    spread=(--distributed)
fi
[[ $gpus != 0 ]] || export JAX_PLATFORMS=cpu

# submit NODES TASKS GPUS LOG [SBATCH_OPTION...]: prints the job's id.
submit() {
    local options=("--nodes=$1" "--ntasks-per-node=$2" "--cpus-per-task=$cpus_per_task")
    [[ $gpus == 0 ]] || options+=("--gpus-per-node=$3")
    act sbatch --parsable "--job-name=$name" "${options[@]}" "--output=${job//%/%%}/$4" \
        --open-mode=append --requeue "--signal=B:USR1@$grace" "${forwarded[@]}" "${@:5}" \
        "$job/tree/launch/slurm_job.sh" "$job" "$grace" "$restarts" "$parts" "${spread[@]}" |
        cut -d';' -f1
}

pack_here # Compute nodes often have no network to install from.
if [[ $parts == 0 ]]; then
    id=$(submit "$nodes" "$tasks" "$gpus_per_node" log)
else
    id=$(submit "$nodes" "$tasks" "$gpus_per_node" log-part-%a "--array=1-$parts")
    [[ $dry_run ]] || say "Submitted the array $id."
    spread=()
    id=$(submit 1 1 "${gpus_per_node%"$gpus"}1" log \
        "--dependency=afterok:${id:-ARRAY}" --kill-on-invalid-dep=yes)
fi
[[ $dry_run ]] || say "Submitted job $id. Logs are in $job."
