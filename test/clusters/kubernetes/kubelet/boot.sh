#!/usr/bin/env bash
# Process 1 of a node, in mount, pid, uts, ipc and cgroup namespaces of its own. It starts in the
# node's folder. Usage: boot.sh KUBELET NAME ADDRESS
set -euo pipefail
kubelet=$1 name=$2 address=$3

# Anywhere else, what follows would be done to the machine.
if (($$ != 1)); then
  echo 'boot.sh runs only as process 1 of new namespaces.' >&2
  exit 1
fi
hostname "$name"

# The folder and the program are held open, as the mounts below could hide them.
exec 8<. 9<"$kubelet"
mount --no-mtab -t tmpfs -o mode=755 tmpfs /run
mkdir /run/node /run/sysctl
touch /run/kubelet
mount --no-canonicalize --bind /proc/self/fd/8 /run/node
mount --no-canonicalize --bind /proc/self/fd/9 /run/kubelet
exec 8<&- 9<&-
cd /run/node

# The kubelet has fixed paths in the first two. A stand-in has hostPath volumes in the same place.
for folder in /var/lib /var/log /mnt /srv; do
  mkdir -p "host$folder"
  if [[ -d $folder ]]; then mount --bind "host$folder" "$folder"; fi
done
# The node's folder may be on an overlay, which cannot hold the containers' own.
mkdir /var/lib/containerd
mount -t tmpfs tmpfs /var/lib/containerd

# Mounted afresh, these show the node's own network, and its own cgroup as the root.
umount --recursive --lazy /sys
mount -t sysfs sysfs /sys
mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
while IFS=: read -r _ controllers _; do
  [[ $controllers ]] || continue
  folder=/sys/fs/cgroup/${controllers#name=}
  mkdir "$folder"
  mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "$folder"
done </proc/self/cgroup

# A kubelet insists on these values, which no namespace keeps apart from the machine's.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  key=${setting%=*}
  echo "${setting#*=}" >"/run/sysctl/${key##*/}"
  mount --bind "/run/sysctl/${key##*/}" "/proc/sys/$key"
done

# Volumes need it. `unshare` has already cut these mounts off from the machine's.
mount --make-rshared /

containerd --config containerd.toml &>containerd.log &
until [[ -S /run/containerd/containerd.sock ]]; do
  kill -0 $! || { tail containerd.log && exit 1; }
  sleep 0.05
done
for image in images/*.tar; do ctr --namespace k8s.io images import "$image"; done
rm -r images

/run/kubelet --config kubelet.json --kubeconfig kubeconfig --hostname-override "$name" \
  --node-ip "$address" &
# The node ends with either of the two. Meanwhile this reaps the orphans.
wait -n
