# shellcheck shell=bash disable=SC2154 # The lab's files share their names.
# The lab lives in process, mount and network namespaces of its own. Killing
# their first process ends every daemon and pod, and drops every mount.

init_name=slipway-lab-init
cgroup=slipway-lab

# init_pid prints the host's id of the sandbox's first process, if that is alive.
init_pid() {
  local pid name
  [[ -s $state/init.pid ]] && pid=$(<"$state/init.pid") || return 1
  read -r -d '' name 2>/dev/null <"/proc/$pid/cmdline" && [[ $name == "$init_name" ]] && echo "$pid"
}

running() { init_pid >/dev/null && [[ -s $state/started ]]; }

inside() { nsenter --target "$(init_pid)" --pid --mount --net "$@"; }

alive() { [[ -s $state/pids/$1 && -d /proc/$(init_pid)/root/proc/$(<"$state/pids/$1") ]]; }

# daemon NAME [VAR=VALUE]... COMMAND... starts a process in the sandbox, with
# none of the caller's proxies or credentials.
daemon() { spawn "$1" --mount --net env -i PATH="$PATH" HOME="$state" "${@:2}"; }

# spawn NAME [NSENTER-FLAG]... COMMAND... starts a process that ends with the lab.
# Without flags it keeps the host's network and files.
spawn() {
  local name=$1 flags=()
  shift
  while [[ $1 == --* ]]; do flags+=("$1") && shift; done
  # shellcheck disable=SC2016 # The inner shell expands these.
  nsenter --target "$(init_pid)" --pid "${flags[@]}" \
    sh -c 'cd /; setsid "$@" & echo $! >"$0"' "$state/pids/$name" "$@" </dev/null >>"$state/logs/$name.log" 2>&1 8>&-
}

stop() {
  alive "$1" || return 0
  # shellcheck disable=SC2016 # The inner shell expands this.
  inside sh -c 'kill -KILL "$0"' "$(<"$state/pids/$1")"
  while alive "$1"; do sleep 0.1; done
}

# cgroups prints the lab's control group in each hierarchy.
cgroups() { findmnt --list --noheadings --types cgroup,cgroup2 --output TARGET | sed "s|\$|/$cgroup|"; }

create_sandbox() {
  mkdir -p "$state"/{bin,containerd,etcd,kubelet,loaded,logs,path,pids,s3} /var/lib/{cni,kubelet}
  chmod 700 "$state"
  cp -r "$lab/config" "$state"
  ln -s "$kube_bin/kubectl" "$argo_cli" "$state/path"
  cgroups | xargs mkdir -p

  # The first process learns its id on the host before it mounts its own /proc.
  # As a waiting shell it then reaps whatever is orphaned.
  # shellcheck disable=SC2016 # The inner shell expands these.
  setsid --fork unshare --pid --mount --net --fork bash -c '
    cd / && read -r pid _ </proc/self/stat && mount -t proc proc /proc && echo "$pid" >"$1" &&
      exec -a "$0" bash -c "while :; do sleep infinity; done"' \
    "$init_name" "$state/init.pid" </dev/null >"$state/logs/init.log" 2>&1 8>&-
  local deadline=$((SECONDS + 30))
  until init_pid >/dev/null; do
    ((SECONDS < deadline)) || die "cannot create namespaces here: $(<"$state/logs/init.log")"
    sleep 0.1
  done

  inside bash -euc "$(declare -p state node_ip service_range; declare -f mount_private create_network); mount_private; create_network"
}

mount_private() {
  local dir setting file
  # containerd and etcd sync at every change, which costs nothing in memory.
  for dir in /run /var/log /var/lib/cni "$state/containerd" "$state/etcd"; do
    mount -t tmpfs -o mode=755 tmpfs "$dir"
  done
  mount --bind "$state/kubelet" /var/lib/kubelet

  # The kubelet would change these for the whole machine unless it finds them set.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp -p /run)
    echo "${setting#*=}" >"$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
  done
  mount --make-rshared /
}

# One bridge holds the node and its pods. There is no route out.
create_network() {
  [[ -d /proc/sys/net/bridge ]] || modprobe br_netfilter
  ip link set lo up
  # Without an address of its own, a bridge takes that of a pod, and loses it with the pod.
  ip link add lab0 address 02:00:0a:58:00:01 type bridge
  ip address add "$node_ip/16" dev lab0
  ip link set lab0 up
  ip route add "$service_range" dev lab0
  echo 1 >/proc/sys/net/ipv4/ip_forward
  echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables
}

remove_sandbox() {
  local pid group
  if pid=$(init_pid); then
    kill -KILL "$pid"
    # The kernel lets the first process go only after all the others.
    while [[ -e /proc/$pid/ns/pid ]] && ! grep -qs '^State:.Z' "/proc/$pid/status"; do sleep 0.1; done
  fi
  for group in $(cgroups); do
    [[ ! -d $group ]] || find "$group" -depth -type d -exec rmdir {} +
  done
  rm -rf --one-file-system "$state"
  rmdir /var/lib/{cni,kubelet} 2>/dev/null || true
}
