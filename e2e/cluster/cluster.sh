# Runs a cluster in the directory that build.sh has prepared, until its standard input ends: bash cluster.sh run DIR
#
# All of it lives below one PID 1, in mount and network namespaces that have no route out. When that process ends, the
# kernel ends every server and pod, and drops every mount and interface. Only the cgroups have to be removed.
set -euo pipefail
script=$0 role=$1 dir=$2
cgroup=nestbox-cluster-$(sha256sum <<<"$dir" | cut -c 1-8)
control=10.99.0.1 service=10.98.0.1
export PATH=$dir/servers:$dir/packages/usr/bin:$PATH
# The servers share the cores with the tests, and have memory to spare.
export GOGC=400
unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
cd "$dir"

unified() { [[ -e /sys/fs/cgroup/cgroup.controllers ]]; }
hierarchies() { if unified; then echo /sys/fs/cgroup; else findmnt -nlo TARGET -t cgroup; fi; }
await() { until "$@" >/dev/null 2>&1; do sleep 0.2; done; }
delegate() { sed 's/[^ ][^ ]*/+&/g' "$1/cgroup.controllers" >"$1/cgroup.subtree_control"; }

# join NAME moves this shell to a cgroup of that name below the cluster's.
join() {
	local top group
	for top in $(hierarchies); do
		for group in "$top/$cgroup" "$top/$cgroup/$1"; do
			mkdir -p "$group"
			if unified; then
				delegate "${group%/*}"
			elif [[ -e $group/cpuset.cpus ]]; then
				cat "$top/cpuset.cpus" >"$group/cpuset.cpus"
				cat "$top/cpuset.mems" >"$group/cpuset.mems"
			fi
		done
		echo $$ >"$top/$cgroup/$1/cgroup.procs"
	done
}

remove_cgroups() {
	local top
	for top in $(hierarchies); do
		[[ ! -d $top/$cgroup ]] || find "$top/$cgroup" -depth -type d -delete || return
	done
}

role_run() {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -subj /CN=nestbox-test \
		-addext "subjectAltName=IP:127.0.0.1,IP:$control,IP:$service" -keyout tls.key -out tls.crt
	openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
	unshare --net --mount --pid --ipc --uts --fork --kill-child --mount-proc bash "$script" control "$dir" <&0 &
	echo $! >pid
	wait $! || true
	await remove_cgroups
}

role_control() {
	join control
	ip link set lo up
	ip link add lan type bridge
	ip address add $control/24 dev lan
	# There is no kube-proxy, so the API server has the address of its Service itself.
	ip address add $service/32 dev lan
	ip link set lan up
	touch network
	for n in 1 2; do
		unshare --net --mount --uts bash "$script" machine "$dir" $n >node$n.log 2>&1 &
		await test -d node$n
		ip link add node$n type veth peer name eth0 netns $!
		ip link set node$n master lan up
		ip route add 10.97.$n.0/24 via $control$n
	done
	etcd --data-dir etcd --unsafe-no-fsync >etcd.log 2>&1 &
	api_server >api.log 2>&1 &
	controllers >controllers.log 2>&1 &
	cat >/dev/null
}

# The API server starts again when a test has killed it.
api_server() {
	while true; do
		kube-apiserver --etcd-servers http://127.0.0.1:2379 --secure-port 443 --advertise-address $control \
			--tls-cert-file tls.crt --tls-private-key-file tls.key --token-auth-file tokens.csv \
			--enable-priority-and-fairness=false \
			--authorization-mode RBAC --allow-privileged --service-cluster-ip-range ${service%.*}.0/24 \
			--service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
			--service-account-issuer nestbox-test --kubelet-preferred-address-types InternalIP &
		echo $! >api.pid
		wait $! || sleep 1
	done
}

controllers() {
	await test -e serving
	local common=(--kubeconfig inside.conf --leader-elect=false --secure-port 0)
	kube-scheduler "${common[@]}" &
	kube-controller-manager "${common[@]}" --root-ca-file tls.crt --flex-volume-plugin-dir "$dir/flex" \
		--controllers serviceaccount,root-ca-cert-publisher,namespace,resourcequota,garbagecollector,podgc \
		--controllers nodelifecycle,taint-eviction-controller
}

role_machine() {
	mkdir "node$1"
	join "node$1"
	exec unshare --cgroup bash "$script" node "$dir" "$1"
}

# Leaves the node with only its own cgroups, interfaces and state, and no way to change the machine's tunables.
isolate() {
	local mounts target options tunable path
	if unified; then
		umount -R /sys/fs/cgroup
		mount -t sysfs -o ro sysfs /sys
		mount -t cgroup2 cgroup2 /sys/fs/cgroup
		mkdir /sys/fs/cgroup/init
		echo $$ >/sys/fs/cgroup/init/cgroup.procs
		delegate /sys/fs/cgroup
	else
		mounts=$(findmnt -nlo TARGET,FS-OPTIONS -t cgroup | sed 's/,release_agent=[^,]*//; s/name=/none,&/')
		umount -R /sys/fs/cgroup
		mount -t sysfs -o ro sysfs /sys
		mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
		while read -r target options; do
			mkdir "$target"
			mount -t cgroup -o "$options" cgroup "$target"
		done <<<"$mounts"
	fi
	# This also hides the sockets of the machine's own engine.
	mount -t tmpfs tmpfs /run
	# The kubelet finds these as it wants them, and with protectKernelDefaults would fail rather than set another.
	for tunable in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
		kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
		path=${tunable%=*}
		echo "${tunable#*=}" >"/run/${path##*/}"
		mount --bind "/run/${path##*/}" "/proc/sys/$path"
	done
	for path in /var/lib /var/log; do
		mkdir -p "$node$path"
		mount --bind "$node$path" $path
	done
	mount --make-rshared /
}

role_node() {
	local node=$dir/node$1 address=$control$1
	hostname "node$1"
	isolate
	await ip link show eth0
	ip link set lo up
	ip address add "$address/24" dev eth0
	ip link set eth0 up
	ip route add $service via $control
	mkdir -p "$node/cni" "$node/hosts/docker.io"
	# containerd 1.6 ignores a file without the table.
	printf 'server = "http://%s:5000"\n[host]\n' $control >"$node/hosts/docker.io/hosts.toml"
	cat >"$node/cni/pods.conflist" <<-END
		{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "isDefaultGateway": true,
		"ipam": {"type": "host-local", "subnet": "10.97.$1.0/24"}}]}
	END
	cat >"$node/containerd.toml" <<-END
		version = 2
		disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
		[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "docker.io/library/pause:latest"
		restrict_oom_score_adj = true
		disable_apparmor = true
		cni = {bin_dir = "$dir/packages/usr/lib/cni", conf_dir = "$node/cni"}
		registry = {config_path = "$node/hosts"}
	END
	# Anonymous requests are fit only for a network that nothing else can reach.
	cat >"$node/kubelet.yaml" <<-END
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		address: $address
		authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
		authorization: {mode: AlwaysAllow}
		protectKernelDefaults: true
		makeIPTablesUtilChains: false
		maxOpenFiles: 0
		oomScoreAdj: 0
		cgroupDriver: cgroupfs
		failCgroupV1: false
		failSwapOn: false
		resolvConf: ""
		clusterDNS: [127.0.0.1]
		volumePluginDir: /var/lib/kubelet/volumeplugins
		serializeImagePulls: false
		imageGCHighThresholdPercent: 100
		evictionHard: {memory.available: 100Mi}
	END
	containerd --config "$node/containerd.toml" &
	await test -S /run/containerd/containerd.sock -a -e serving
	kubelet --config "$node/kubelet.yaml" --kubeconfig inside.conf --node-ip "$address" --housekeeping-interval 1m
}

"role_$role" "${@:3}"
