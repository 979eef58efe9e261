#!/usr/bin/env bash
# Runs a study on a single-node Slurm of its own, twice at once, and on a disk that fills up. Each must end with
# a local run's results. Needs root, and Debian's slurm-wlm and munge. Usage: check_cluster.sh PATH/TO/temper-tnn
set -euo pipefail
program=$(realpath "$1")
batch_script=$(realpath "$(dirname "$0")/study.sbatch")
work=$(mktemp -d)
daemons=()
clean_up() {
  kill "${daemons[@]}" 2>/dev/null || true
  wait
  umount "$work/disk" 2>/dev/null || true
  rm -rf "$work"
}
trap clean_up EXIT
chmod 755 "$work"
cd "$work"

study=("$program" --set 'train_sizes=[400]' --set repeats=3 --set epochs=150 --set checkpoint_seconds=0)
wait_until() {
  for _ in $(seq 3000); do
    "$@" && return
    sleep 0.1
  done
  echo "gave up waiting for: $*" >&2
  return 1
}
# The last column of both tables is a time.
assert_same_results() {
  for table in results.csv history.csv; do
    diff <(sed 's/,[^,]*$//' "local/$table") <(sed 's/,[^,]*$//' "$1/$table")
  done
  test -s "$1/report.html"
  echo "ok: $2"
}
"${study[@]}" --out local >/dev/null

mkdir -m 700 key state spool
head -c 1024 /dev/urandom >key/munge
chmod 400 key/munge
munged --foreground --key-file="$work/key/munge" --socket="$work/munge.socket" --pid-file="$work/key/pid" \
  --seed-file="$work/key/seed" 2>munge.log &
daemons+=($!)
export SLURM_CONF=$work/slurm.conf
cat >"$SLURM_CONF" <<CONFIG
ClusterName=temper
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$work/munge.socket
SlurmUser=root
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
NodeName=localhost NodeAddr=127.0.0.1 CPUs=3
PartitionName=all Nodes=localhost Default=YES
CONFIG
wait_until test -S munge.socket
slurmctld -D 2>slurmctld.log &
daemons+=($!)
slurmd -D -N localhost 2>slurmd.log &
daemons+=($!)
is_idle() { [ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ]; }
is_drained() { [ -z "$(squeue --noheader)" ]; }
has_checkpoint() { compgen -G 'slurm/trials/0001_*/checkpoint' >/dev/null; }
wait_until is_idle

job=$(sbatch --parsable --array=0-2 "$batch_script" 3 "${study[@]}" --out slurm)
wait_until has_checkpoint
scancel "${job}_1"
wait_until is_drained
grep -q CANCELLED "slurm-${job}_1.out"
[ "$(wc -l <slurm/results.csv)" -lt "$(wc -l <local/results.csv)" ]
sbatch --quiet --array=1 "$batch_script" 3 "${study[@]}" --out slurm
wait_until is_drained
"${study[@]}" --out slurm >/dev/null 2>joint.log
grep -q 'Trials: 0 to run' joint.log
assert_same_results slurm "a job array, with one task cancelled and submitted again"

"${study[@]}" --threads 1 --out twice >/dev/null &
other=$!
"${study[@]}" --threads 1 --out twice >/dev/null
wait "$other"
assert_same_results twice "two processes on the same trials"

# The disk grows until the study fits, so that it fills up at many different points.
mkdir disk
mount -t tmpfs -o size=8k temper disk
failures=0
for kilobytes in 8 16 24 48 96 192 384 768 1536 3072 6144 65536; do
  mount -o "remount,size=${kilobytes}k" disk
  "${study[@]}" --out disk/run >/dev/null 2>full.log && break
  grep -q 'No space left' full.log
  failures=$((failures + 1))
done
[ "$failures" -gt 0 ]
assert_same_results disk/run "a disk that was full $failures times"
