# shellcheck shell=bash
# What a set-up is, wherever it runs. Its name is its engine's, with -user if an ordinary user reaches root's engine
# through the socket's group. The owner of a rootless engine is its user.

setups_of() {
	local docker='docker docker-user containerd-store containerd-store-user crun crun-user'
	case $1 in
	local) echo docker-user podman runsc rootless-docker rootless-podman userns-remap ;;
	docker26 | vm) echo "$docker rootless-docker podman rootless-podman" ;;
	*) return 1 ;;
	esac
}

as_root() { [[ $1 != *-user && $1 != rootless-* ]]; }

# daemon_json ENGINE prints Docker's configuration. Where there is a crun, --runtime crun can choose it.
daemon_json() {
	local runtimes='' more=''
	! command -v crun >/dev/null || runtimes="\"crun\": {\"path\": \"$(command -v crun)\"}"
	case $1 in
	containerd-store) more='"features": {"containerd-snapshotter": true},' ;;
	crun) more='"default-runtime": "crun",' ;;
	userns-remap) more='"userns-remap": "nestbox-test",' ;;
	runsc) runtimes="\"runsc\": {\"path\": \"$(command -v runsc)\", \"runtimeArgs\": [\"--network=none\"]}" ;;
	esac
	echo "{$more \"runtimes\": {$runtimes}}"
}

# enter SETUP UID moves to a new directory of that user's, and sets $variables to the environment for a packed command.
enter() {
	local dir=$job/$1
	# The tests take nestbox and images from the directory that NESTBOX_TEST_BUILT names.
	cp -al "$job/work" "$dir" && ln "$job"/bin/* "$dir" && chown "$2:$2" "$dir" && cd "$dir" || return
	variables=(
		"PATH=$job/bin:$PATH" "DOCKER_HOST=$host" "NESTBOX_TEST_SETTING=$1" "NESTBOX_TEST_BUILT=$dir"
		"NESTBOX_E2E_PROGRAM=$job/bin/nestbox" CI=true LANG=C.UTF-8
	)
}

# run_setups COMMAND… runs the command in each of $setups. The place supplies `start_engine ENGINE`, which sets $host,
# `stop_engine ENGINE` and `run_as SETUP COMMAND…`. Set-ups that follow each other share their engine.
run_setups() {
	local setup running='' began code failure=0 results=()
	for setup in "${setups[@]}"; do
		echo "== $place:$setup" >&2
		began=$SECONDS code=0
		if [[ $running != "${setup%-user}" ]]; then
			[[ -z $running ]] || stop_engine "$running"
			running=${setup%-user}
			start_engine "$running" || { code=125 && stop_engine "$running"; running=''; }
		fi
		if [[ -z $running ]]; then
			results+=("FAIL  $place:$setup: the engine did not start")
		elif (run_as "$setup" "$@"); then
			results+=("ok    $place:$setup, in $((SECONDS - began)) s")
		else
			code=$?
			results+=("FAIL  $place:$setup: exit code $code, in $((SECONDS - began)) s")
		fi
		((code == 0)) || failure=$code
	done
	printf '%s\n' "${results[@]}" >&2
	return "$failure"
}
