# shellcheck shell=bash
# Sourced by every launcher: options, --dry-run, and packing a job.
# No `set -u`, under which macOS's bash 3.2 takes an empty array for an unset one.
set -eo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
stamp=$(date +%Y%m%d-%H%M%S)-$$
# shellcheck disable=SC2034 # The launchers read $grace.
name=bevis grace=120 dry_run=''
forwarded=() # Options that the launcher does not know, for the tool behind it.
arguments=() # The bevis-jax command line.

say() { printf '%s\n' "$*" >&2; }

die() {
    say "error: $*"
    exit 1
}

# Prints the comment at the top of the launcher.
usage() {
    sed -n '2,/^$/s/^# \{0,1\}//p' "$0"
    exit "$1"
}

# parse "zone= spot" WORD...: --zone=VALUE sets $zone, and --spot sets $spot.
parse() {
    local known=" name= grace= dry-run $1 " key
    shift
    while [[ $# -gt 0 && $1 != -- ]]; do
        key=${1%%=*} key=${key#--}
        if [[ $1 == --help || $1 == -h ]]; then
            usage 0
        elif [[ $1 == --*=?* && $known == *" $key= "* ]]; then
            printf -v "${key//-/_}" %s "${1#*=}"
        elif [[ $1 == "--$key" && $known == *" $key "* ]]; then
            printf -v "${key//-/_}" yes
        elif [[ $1 != --* || $key == dry* || $known == *" $key"[=\ ]* ]]; then
            die "cannot read $1. Write options as --option=VALUE or --switch; see --help."
        elif [[ $key == config || $key == config.* || $key == workdir ]]; then
            die "$1 is for bevis-jax: put it after --."
        else
            forwarded+=("$1")
        fi
        shift
    done
    arguments=("${@:2}")
    [[ $name =~ ^[[:lower:]]([-[:lower:]0-9]{0,38}[[:lower:]0-9])?$ ]] ||
        die "--name takes up to 40 lower-case letters, digits and hyphens, starting with a letter."
    need_numbers grace
}

need() {
    local option
    for option; do [[ ${!option} ]] || die "--$option=... is needed."; done
}

need_numbers() {
    local option
    for option; do
        [[ ${!option} =~ ^(0|[1-9][0-9]*)$ ]] || die "--${option//_/-} takes a whole number."
    done
}

need_arguments() { [[ ${#arguments[@]} -gt 0 ]] || die "put the bevis-jax command line after --."; }
refuse_arguments() { [[ ${#arguments[@]} -eq 0 ]] || die "only run takes a command line."; }
refuse_forwarded() { [[ ${#forwarded[@]} -eq 0 ]] || die "${forwarded[0]} is no option here."; }

# given FLAG: prints the flag's last value on the bevis-jax command line; fails if it is absent.
given() {
    local word previous='' value='' found=1
    for word in "${arguments[@]}"; do
        if [[ $word == "$1" || $word == "$1="* || $previous == "$1" ]]; then
            value=${word#"$1="} found=0
        fi
        previous=$word
    done
    printf %s "$value"
    return $found
}

# Whether the command can be spread over several processes.
distributable() {
    [[ ${arguments[0]} =~ ^(train|folds|sweep|eval|ablate|--(config|workdir|distributed).*)$ ]]
}

distribute() { given --distributed >/dev/null || arguments+=(--distributed); }

need_parts() {
    [[ ${arguments[0]} == sweep || ${arguments[0]} == folds ]] || die "$1 is for sweep and folds."
    if given --part >/dev/null; then die "$1 sets --part itself."; fi
}

need_bucket() {
    [[ $(given --workdir) == gs://?* ]] ||
        die "give --workdir=gs://BUCKET/RUN. A worker's own disk is lost with the worker."
    local field
    for field in --config.init_from --config.first_stage_from; do
        case $(given "$field") in
            "" | bundled | gs://?*) ;;
            *) die "give $field=gs://BUCKET/RUN. A path on a worker changes with each restart." ;;
        esac
    done
}

# Runs a command that changes something; under --dry-run, prints it.
act() {
    if [[ $dry_run ]]; then say "+$(printf ' %q' "$@")"; else "$@"; fi
}

# pack FOLDER: writes the job that job.sh describes. The command line travels as a file, so no
# ssh, shell, YAML or Kubernetes layer ever interprets it.
pack() {
    git -C "$root" rev-parse || die "the launchers ask git which files to ship: run git init."
    say "Job: bevis-jax$(printf ' %q' "${arguments[@]}")"
    [[ ! $dry_run ]] || return 0
    mkdir -p "$1/tree"
    local file word previous='' config
    git -C "$root" ls-files -z --cached --others --exclude-standard |
        while IFS= read -r -d '' file; do
            # git also lists the tracked files that were deleted.
            if [[ -e $root/$file || -L $root/$file ]]; then printf './%s\0' "$file"; fi
        done | COPYFILE_DISABLE=1 tar -cf - -C "$root" --null -T - | tar -xf - -C "$1/tree"

    # A config file is copied wherever it lies, and under its name, which names the default run.
    config=$(given --config) || true
    file=${config/#\~\//$HOME/}
    [[ -f $file ]] || file=${file%:*}
    if [[ -f $file ]]; then mkdir "$1/config" && cp -- "$file" "$1/config/"; else config=''; fi
    for word in "${arguments[@]}"; do
        if [[ $config && $word == "--config=$config" ]]; then
            printf '%s\0' --config "JOB/config/${config##*/}"
        elif [[ $config && $previous == --config && $word == "$config" ]]; then
            printf '%s\0' "JOB/config/${config##*/}"
        else
            printf '%s\0' "$word"
        fi
        previous=$word
    done >"$1/arguments"
}

# Sets $scratch to a folder that is removed on exit.
make_scratch() {
    scratch=${TMPDIR:-/tmp}/bevis-jax-$stamp
    [[ ! $dry_run ]] || return 0
    mkdir -m 700 "$scratch"
    trap 'rm -rf "$scratch"' EXIT
}

# Sets $job to a job that is packed and installed on this machine.
pack_here() {
    job=$root/runs/launch/$name-$stamp
    pack "$job"
    act bash "$job/tree/launch/job.sh" install gpu
}
