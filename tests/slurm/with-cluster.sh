#!/usr/bin/env bash
# Run a command beside a real one-node SLURM on loopback, then take the cluster down again.
set -euo pipefail

conf=/etc/slurm/slurm.conf # the executor plugin drops SLURM_CONF, so it must be this file
refuse() { echo "with-cluster.sh: $1" >&2; exit 1; }
[[ ! -e $conf && ! -L $conf && -z ${SLURM_CONF:-} ]] ||
  refuse "this machine has a SLURM configuration; it is left as it is."
! pgrep -x 'slurm(ctl)?d' >/dev/null || refuse "SLURM is running here already."
[[ $EUID == 0 ]] || refuse "a test cluster needs root."
for program in munged slurmctld slurmd sbatch; do
  command -v $program >/dev/null ||
    refuse "no $program: apt-get install slurmctld slurmd slurm-client munge"
done

state=$(mktemp -d)
chmod 755 "$state"
daemons=()
stop() {
  timeout 10 scancel --user=root 2>/dev/null || true
  kill "${daemons[@]}" 2>/dev/null || true
  wait
  rm -rf "$conf" "$state"
}
trap stop EXIT
trap 'exit 1' INT TERM

host=$(hostname -s)
mkdir -p /etc/slurm "$state/ctld" "$state/spool"
cat >$conf <<EOF
ClusterName=methodsim
SlurmctldHost=$host(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/ctld
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
MinJobAge=3600
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=test Nodes=ALL Default=YES MaxTime=60 State=UP
PartitionName=minute Nodes=ALL MaxTime=1 State=UP
EnforcePartLimits=ALL
KillWait=1
EOF

(umask 077 && head -c 1024 /dev/urandom >"$state/munge.key")
munged --foreground --force --key-file="$state/munge.key" --socket="$state/munge.socket" \
  --pid-file="$state/munge.pid" --seed-file="$state/munge.seed" >"$state/munge.log" 2>&1 &
daemons+=($!)
for _ in {1..50}; do [[ -S $state/munge.socket ]] || sleep 0.1; done
for daemon in slurmctld slurmd; do
  $daemon -D >"$state/$daemon.log" 2>&1 &
  daemons+=($!)
done
ready() { [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; }
for _ in {1..30}; do ready || sleep 1; done
ready || { tail "$state"/*.log >&2; refuse "the cluster did not start."; }

"$@"
