#!/bin/sh
# Behaves like the entrypoint of the official dind image, where a pod's author has to know about it. Given no program,
# it starts dockerd with a TCP listener too. It runs dockerd under an init, with shared mounts and nested cgroups.
set -eu
case ${1:--} in
-*) set -- dockerd --host=unix:///var/run/docker.sock --host=tcp://0.0.0.0:2375 --tls=false "$@" ;;
esac
[ "$1" = dockerd ] || exec "$@"

mountpoint -q /tmp || mount -t tmpfs none /tmp
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
	# Only a cgroup without processes can pass its controllers on.
	mkdir -p /sys/fs/cgroup/init
	for pid in $(cat /sys/fs/cgroup/cgroup.procs); do
		echo "$pid" >/sys/fs/cgroup/init/cgroup.procs 2>/dev/null || true
	done
	sed 's/[^ ][^ ]*/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
fi
mount --make-rshared /
exec docker-init -- "$@"
