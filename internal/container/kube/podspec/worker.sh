# The first process of a worker's pod. It starts dockerd, and ends the pod when dockerd ends or nestbox falls silent.
# It prints nothing, since its output would be the pod's log. Kubernetes rewrites two dollar signs in a row.
cd /var/lib/nestbox || exit 1
exec >engine.log 2>&1
trap 'exit 0' TERM INT
end() {
	echo "$2" >/dev/termination-log
	exit "$1"
}

# Under cgroup v2 a privileged pod sees the node's whole tree, where dockerd would put containers outside the pod's
# limits. A group that hands its controllers down may hold no process itself.
if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
	own=$(sed -n 's/^0:://p' /proc/self/cgroup)
	group=/sys/fs/cgroup${own%/}
	mkdir -p "$group/worker"
	for _ in 1 2 3 4 5; do
		for pid in $(cat "$group/cgroup.procs"); do echo "$pid" >"$group/worker/cgroup.procs"; done 2>/dev/null
		sed 's/[^ ][^ ]*/+&/g' "$group/cgroup.controllers" >"$group/cgroup.subtree_control" && break
		# An exec that is just starting is still in the group.
		sleep 1
	done
	set -- "--cgroup-parent=${own%/}/containers" "$@"
fi

# The variable keeps dockerd from loading an AppArmor profile into the node's kernel.
run_engine() {
	container=docker dockerd --host=unix:///var/lib/nestbox/docker.sock --exec-opt=native.cgroupdriver=cgroupfs \
		--bridge=none --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false --userland-proxy=false \
		--log-level=warn "$@"
}
# dockerd gives its containerd 15 seconds to start, which a busy node may not manage. The next try may then find that
# containerd on its way out, and fail in other words.
for _ in 1 2 3 4 5; do
	run_engine "$@"
	[ ! -e served ] && grep -q 'timeout waiting for containerd' engine.log || break
done &
engine=$!

# Signs of life are the relay's heartbeat and, before there is a relay, the growth of its upload.
echo >seen
now() { IFS=. read -r now _ </proc/uptime; }
now
heard=$now
while kill -0 "$engine" 2>/dev/null; do
	sleep 2 &
	wait $!
	now
	for sign in heartbeat upload.*; do
		if [ "$sign" -nt seen ]; then
			heard=$now
			echo >seen
		fi
	done
	[ $((now - heard)) -lt 90 ] || end 0 "it heard nothing from nestbox for 90 seconds"
done
# Once the engine has served nestbox, its log may name files of the workspace.
[ ! -e served ] || end 1 "its Docker engine stopped"
end 1 "its Docker engine did not start: $(tail -n 3 engine.log)"
