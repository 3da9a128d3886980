#!/usr/bin/env bash
set -euo pipefail

usage() {
  cat >&2 <<'END'
usage: launch/tpu_pod.sh [--dry-run] COMMAND [TRAINING FLAG...]

  create    make the pod
  install   copy this checkout to every worker, and install it
  run       start training on every worker, and return
  logs      follow the first worker's log
  stop      save a checkpoint and stop training
  watch     create, install and run as needed, again after each preemption, until training ends;
            then delete the pod
  delete    delete the pod

--dry-run prints the gcloud commands and runs none. Settings come from the environment:

  TPU_NAME, ZONE   required
  TPU_TYPE         v5litepod-16
  TPU_VERSION      v2-alpha-tpuv5-lite, which must suit the type
  SPOT             1 for a cheaper pod that may be preempted
  KEEP_POD         1 for `watch` to leave the pod once training has finished
  POLL             60, the seconds between checks in `watch`
END
  exit 2
}

fail() {
  echo "error: $1" >&2
  exit 2
}

# Words as one line that a shell splits back into the same words.
quoted() {
  local word words=()
  for word; do
    [[ $word =~ ^[A-Za-z0-9_./:=,@-]+$ ]] || word="'${word//\'/\'\\\'\'}'"
    words+=("$word")
  done
  echo "${words[*]}"
}

cloud() {
  if [[ -n $dry_run ]]; then quoted gcloud "$@" >&3; else gcloud "$@"; fi
}

tpu() {
  cloud compute tpus tpu-vm "$@" --zone="$ZONE"
}

on_workers() {
  tpu ssh "$TPU_NAME" --worker="$1" --command="$2"
}

create() {
  local spot=()
  [[ ${SPOT:-0} == 0 ]] || spot=(--spot)
  tpu create "$TPU_NAME" --accelerator-type="${TPU_TYPE:-v5litepod-16}" \
    --version="${TPU_VERSION:-v2-alpha-tpuv5-lite}" ${spot[@]+"${spot[@]}"}
}

delete() {
  tpu delete "$TPU_NAME" --quiet
}

install() {
  # The workers' own Python may be too old, so uv fetches one.
  tar -czf "$scratch/semai_jax.tgz" -C "$checkout" --exclude=__pycache__ \
    pyproject.toml README.md LICENSE semai_jax configs launch &&
    tpu scp "$scratch/semai_jax.tgz" "$TPU_NAME:" --worker=all &&
    on_workers all "set -e; mkdir -p semai; cd semai; rm -rf semai_jax configs launch; \
tar -xzf ../semai_jax.tgz; python3 -m pip install --quiet --target .uv --upgrade uv; \
test -d .venv || .uv/bin/uv venv --python 3.15 .venv; .uv/bin/uv pip install -e '.[tpu]'"
}

run() {
  # The lock makes this safe to repeat, which gcloud does when a connection drops.
  on_workers all "cd semai || exit; exec 9>lock; flock -n 9 || exit 0; rm -f status; \
PYTHON=.venv/bin/python SEMAI_STATE=. setsid launch/host.sh $(quoted "$@") --detect_cluster \
>>train.log 2>&1 </dev/null &"
}

logs() {
  on_workers 0 "tail -n 50 -F semai/train.log"
}

stop() {
  on_workers all "cd semai && { flock -n lock true || { xargs kill -TERM <pid; flock lock true; }; }"
}

# A line for each worker: running, an exit code, stopped, or idle.
statuses() {
  on_workers all "if ! test -e semai/lock; then echo idle; \
elif flock -n semai/lock true; then cat semai/status 2>/dev/null || echo idle; \
else echo running; fi"
}

# Nothing if there is no such pod.
pod_state() {
  tpu list --format='value(name.basename(),state)' | awk -v name="$TPU_NAME" '$1 == name { print $2 }'
}

# Runs a command. If gcloud says that the request itself is wrong, no retry can help, so this exits.
checked() {
  local status=0 wrong='PERMISSION_DENIED|UNAUTHENTICATED|INVALID_ARGUMENT|NOT_FOUND|auth login'
  "$@" 2>"$scratch/errors" || status=$?
  cat "$scratch/errors" >&2
  if ((status)) && grep -qE "$wrong" "$scratch/errors"; then
    finish 1 "error: gcloud refuses, as above; check ZONE, TPU_TYPE, the project and your account"
  fi
  return "$status"
}

watch() {
  local state workers started='' failed='' troubles=0 workdir='' previous='' flag
  for flag; do
    [[ $flag != --workdir=* && $previous != --workdir ]] || workdir=${flag#--workdir=}
    previous=$flag
  done
  [[ $workdir == *://* ]] ||
    fail "a preempted pod loses its disks, so give --workdir=gs://BUCKET/PATH"
  while true; do
    troubles=$((troubles + 1))
    state=UNREACHABLE
    if checked pod_state >"$scratch/state"; then state=$(<"$scratch/state"); fi
    case $state in
      "")
        if checked create; then
          troubles=0 failed=''
          if install && run "$@"; then started=yes; fi
        elif grep -qi capacity "$scratch/errors"; then
          troubles=0 # Waiting for it costs nothing.
        fi
        ;;
      PREEMPTED | TERMINATED | UNKNOWN) # The last follows a repair that failed.
        echo "the pod is $state; making it again" >&2
        if delete; then continue; fi
        ;;
      CREATING | STARTING | RESTARTING | REIMAGING | REPAIRING | STOPPING | DELETING | *HIDING)
        echo "the pod is $state; waiting" >&2
        troubles=0 started='' # Its trainers will have died through no fault of their own.
        ;;
      STOPPED | HIDDEN) finish 1 "error: the pod is $state; start or delete it, and watch again" ;;
      READY)
        if ! workers=$(statuses); then
          echo "the workers do not answer" >&2
        elif grep -qx running <<<"$workers"; then
          started=yes troubles=0
        elif [[ -z $started ]] || grep -qxE 'stopped|idle' <<<"$workers"; then
          if install && run "$@"; then started=yes failed=''; fi
        elif ! grep -qvx 0 <<<"$workers"; then
          wrap_up "${workdir%/}/evaluation.json"
        elif [[ -n $failed ]]; then
          on_workers 0 "tail -n 20 semai/train.log" >&2 || true
          finish 1 "error: training failed"
        else
          failed=once # A preemption looks like this until the pod's state shows it.
        fi
        ;;
      *) echo "the pod is $state" >&2 ;;
    esac
    ((troubles < 10)) || finish 1 "error: no training at 10 checks in a row"
    [[ -z $dry_run ]] || return 0
    sleep "${POLL:-60}"
  done
}

# Training writes that file last, so once it is in the bucket, the pod holds nothing but logs.
wrap_up() {
  cloud storage ls "$1" >/dev/null || finish 1 "error: training has ended, but $1 cannot be found"
  [[ ${KEEP_POD:-0} == 0 ]] || finish 0 "training has finished"
  delete || finish 1 "error: training has finished, but the pod could not be deleted"
  echo "training has finished, and the pod is deleted" >&2
  exit 0
}

finish() {
  echo "$2; a pod that exists costs money until you run: $0 delete" >&2
  exit "$1"
}

dry_run=
if [[ ${1:-} == --dry-run ]]; then
  dry_run=yes
  shift
fi
action=${1:-}
case $action in
  create | install | logs | stop | delete) [[ $# == 1 ]] || usage ;;
  run | watch) [[ $* == *--config* ]] || fail "name a config, such as --config=configs/semai.py" ;;
  *) usage ;;
esac
shift
[[ -n ${TPU_NAME:-} && -n ${ZONE:-} ]] || fail "set TPU_NAME and ZONE"

checkout=$(dirname "$0")/..
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
exec 3>&1
"$action" "$@"
