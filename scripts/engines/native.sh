# shellcheck shell=bash
# The places local and docker26: engines on this machine's kernel, each in namespaces of its own. local has the
# machine's programs, and docker26 those of Debian 13.

engine_pid='' system='' libpod_cgroup=libpod_parent

run_there() {
	local setup needs=(unshare:util-linux)
	for setup in "${setups[@]}"; do
		case $place:$setup in
		local:*podman) needs+=(podman:podman runc:runc) ;;
		local:runsc) needs+=(runsc:runsc) ;;
		local:rootless-docker) needs+=(rootlesskit:rootlesskit) ;;
		esac
		[[ $setup != rootless-* ]] || needs+=(newuidmap:uidmap)
	done
	install_missing "${needs[@]}"
	if [[ $place == docker26 ]]; then
		system=$(debian13)
		relink_engines
		# The client is of the engine's version, if it runs on this machine's C library.
		mkdir "$job/client"
		! "$system/root/usr/bin/docker" --version &>/dev/null || cp "$system/root/usr/bin/docker" "$job/client"
		PATH=$job/client:$PATH
	fi
	for setup in "${setups[@]}"; do
		if ! stays_here "$setup"; then
			pack "$@"
			break
		fi
	done
	for ((uid = 54321; ; uid++)); do getent passwd "$uid" >/dev/null || break; done
	# Podman's cgroup has a fixed name, so one that was there before stays.
	[[ -z $(find_cgroup libpod_parent) ]] || libpod_cgroup=''
	clean_up() { stop_engine; }
	run_setups "$@"
}

# An engine has to see this machine's files, /usr included, so it cannot run inside Debian 13's root. These copies of
# its programs find their own libraries at /run/debian13, where namespace.sh mounts that root.
relink_engines() {
	local libraries=/run/debian13/usr/lib/$(uname -m)-linux-gnu program copy loader
	programs=$system/programs-2
	(
		flock 9
		[[ ! -d $programs ]] || exit 0
		install_missing patchelf:patchelf
		mkdir -p "$programs.new"
		for program in sbin/{dockerd,docker-proxy} bin/{containerd,containerd-shim-runc-v2,runc,crun,tini-static} \
			bin/{podman,conmon,catatonit,rootlesskit,rootlesskit-docker-proxy} lib/podman/netavark; do
			copy=$programs.new/${program##*/}
			cp "$system/root/usr/$program" "$copy"
			loader=$(patchelf --print-interpreter "$copy" 2>/dev/null) || continue
			patchelf --set-interpreter "$libraries/${loader##*/}" "$copy"
			patchelf --force-rpath --set-rpath "$libraries" "$copy"
		done
		mv "$programs.new/tini-static" "$programs.new/docker-init"
		mv "$programs.new" "$programs"
	) 9>"$system/../lock"
}

start_engine() {
	local dir=$job/engine deadline=$((SECONDS + 300))
	host=unix://$dir/socket
	mkdir "$dir"
	# The engine ends with this script, however that ends. No container may get the engine's ftp_proxy.
	env -i "PATH=$PATH" ftp_proxy=NESTBOX_TEST_SECRET setpriv --pdeathsig KILL setsid \
		unshare --mount --net --pid --fork --kill-child \
		bash "$checkout/scripts/engines/namespace.sh" "$1" "$dir" "$uid" "${job##*/}" \
		${system:+"$system/root" "$programs"} </dev/null &>"$job/engine.log" &
	engine_pid=$!
	until docker --host "$host" version &>/dev/null; do
		if ! kill -0 "$engine_pid" 2>/dev/null || ((SECONDS > deadline)); then
			tail -n 15 "$job/engine.log" >&2
			return 1
		fi
		sleep 0.25
	done
}

stop_engine() {
	[[ -n $engine_pid ]] || return 0
	# unshare ends after the namespace's first process, and the kernel lets that one go last.
	kill -KILL $(cat "/proc/$engine_pid/task/$engine_pid/children" 2>/dev/null) 2>/dev/null || true
	wait "$engine_pid" 2>/dev/null || true
	engine_pid=''
	rm -rf --one-file-system "$job/engine"
	# No namespace takes its cgroups with it. The kernel keeps one that is in use.
	find_cgroup "${job##*/}" $libpod_cgroup | while read -r cgroup; do
		find "$cgroup" -depth -type d -delete 2>/dev/null || true
	done
}

find_cgroup() {
	local name
	for name; do find /sys/fs/cgroup -maxdepth 2 -type d -name "$name"; done
}

stays_here() { ((${#carried[@]} == 0)) && as_root "$1"; }

run_as() {
	local setup=$1 id=$uid
	shift
	! stays_here "$setup" || exec env -u DOCKER_CONTEXT "DOCKER_HOST=$host" "NESTBOX_TEST_SETTING=$setup" "$@"
	! as_root "$setup" || id=0
	enter "$setup" "$id" || return
	variables+=("NESTBOX_TEST_SLOW=${NESTBOX_TEST_SLOW:-}")
	[[ $setup != rootless-* ]] || variables+=(NESTBOX_TEST_NO_CGROUP=1)
	exec setpriv --reuid "$id" --regid "$id" --groups "$(stat -c %g "${host#unix://}")" \
		env -i "HOME=$PWD" "${variables[@]}" "${packed[@]}"
}
