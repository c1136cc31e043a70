# shellcheck shell=bash
# Runs the job inside the virtual machine. The engines are started as their packages intend, by systemd.
udevadm wait /dev/virtio-ports/{output,code}
# A port can be opened only once, and a command may open /dev/stdout.
exec > >(exec cat >/dev/virtio-ports/output) 2>&1 9>/dev/virtio-ports/code
printer=$!
printf 'started ' >&9
place=vm job=/job
source /job/setups.sh

# as USER COMMAND…
as() {
	local id
	id=$(id -u "$1")
	setpriv --reuid "$id" --regid "$id" --init-groups --reset-env env "XDG_RUNTIME_DIR=/run/user/$id" "${@:2}" 9>&-
}

start_engine() {
	local runtime=/run/user/1001
	case $1 in rootless-*) systemctl start user@1001 || return ;; esac
	case $1 in
	podman)
		host=unix:///run/podman/podman.sock
		systemctl start podman.socket
		;;
	rootless-podman)
		host=unix://$runtime/podman/podman.sock
		as rootless systemctl --user start podman.socket
		;;
	rootless-docker)
		host=unix://$runtime/docker.sock
		as rootless PATH="$PATH" dockerd-rootless-setuptool.sh install --force &>/tmp/install.log ||
			! tail /tmp/install.log
		;;
	*)
		host=unix:///run/docker.sock
		mkdir -p /etc/docker
		daemon_json "$1" >/etc/docker/daemon.json
		systemctl start docker
		;;
	esac && docker --host "$host" version >/dev/null || ! journalctl --no-pager --lines 20
}

# The next engine finds no socket, context or image of this one's.
stop_engine() {
	case $1 in
	podman) systemctl stop podman.socket podman.service ;;
	rootless-podman) as rootless systemctl --user stop podman.socket podman.service ;;
	rootless-docker) as rootless systemctl --user --quiet disable --now docker; rm -rf ~rootless/.docker ;;
	*) systemctl stop docker.socket docker containerd; rm -rf /var/lib/{docker,containerd} ;;
	esac
	rm -f "${host#unix://}"
}

run_as() {
	local user=root
	case $1 in *-user) user=member ;; rootless-*) user=rootless ;; esac
	enter "$1" "$(id -u $user)" && as $user "${variables[@]}" NESTBOX_TEST_SLOW=1 "${@:2}"
}

run_setups "${packed[@]}"
code=$?
# What the command has left running may keep the pipe open.
exec >&- 2>&-
timeout 5 tail --sleep-interval 0.1 --pid "$printer" -f /dev/null >/dev/null
echo "$code" >&9
