# Makes what the cluster is built from, unless the cache has it, and links it into DIR: bash build.sh DIR
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "$0")"
checkout=$(realpath ../..)
source "$checkout/scripts/lib.sh"
source "$checkout/scripts/engines/debian13.sh"
dir=$1 cache=${NESTBOX_TEST_CACHE:-$checkout/.cache/engines}/cluster

install_missing containerd:containerd runc:runc ip:iproute2 openssl:openssl nsenter:util-linux "$(static_busybox)"
mkdir -p "$cache"
exec 9>"$cache/lock"
flock 9

# cached NAME FILE... has make_NAME fill a directory, once for each content of the files, and links it to DIR/NAME.
cached() {
	local name=$1 entry
	entry=$cache/$name-$({ declare -f "make_$name"; cat /dev/null "${@:2}"; } | sha256sum | cut -c 1-12)
	if [[ ! -d $entry ]]; then
		rm -rf "$cache/partial"
		mkdir "$cache/partial"
		"make_$name" "$cache/partial"
		mv "$cache/partial" "$entry"
	fi
	ln -s "$entry" "$dir/$name"
}

make_servers() {
	say "building Kubernetes, which takes about ten minutes of CPU time, once"
	local version name
	version=$(go -C kubernetes list -m -f '{{.Version}}' k8s.io/kubernetes)
	# Optimising it would take longer than all of the tests.
	CGO_ENABLED=0 go -C kubernetes build -buildvcs=false -trimpath -gcflags='all=-N -l -dwarf=false' \
		-ldflags="-s -w -X k8s.io/component-base/version.gitVersion=$version" -o "$1/kubernetes" .
	for name in kube-apiserver kube-controller-manager kube-scheduler kubelet; do
		ln -s kubernetes "$1/$name"
	done
}

# Installing these would start their services.
make_packages() (
	cd "$1"
	apt-get -qq -o APT::Sandbox::User=root download etcd-server containernetworking-plugins
	for package in *.deb; do
		dpkg-deb --extract "$package" .
		rm "$package"
	done
)

busybox_root() {
	mkdir -p "$1"/{bin,etc,root,run,usr/bin,var}
	mkdir -m 1777 "$1/tmp"
	ln -s ../run "$1/var/run"
	echo root:x:0:0:root:/root:/bin/sh >"$1/etc/passwd"
	echo root:x:0: >"$1/etc/group"
	cp "$(command -v busybox)" "$1/bin/"
	busybox --list | grep -vx busybox | xargs -I {} ln -s busybox "$1/bin/{}"
	ln -s /bin/busybox "$1/usr/bin/env"
}

# The worker has its programs where the official dind image has them, and busybox for the rest, as Alpine does.
make_roots() {
	local worker=$1/worker root program path library name
	root=$(debian13)/root
	busybox_root "$1/busybox"
	busybox_root "$worker"
	mkdir -p "$worker"/{usr/local/bin,etc/docker,var/lib/docker,certs/client}
	for program in docker dockerd docker-init docker-proxy containerd containerd-shim-runc-v2 runc; do
		path=$(chroot "$root" sh -c "command -v $program | xargs realpath")
		cp "$root$path" "$worker/usr/local/bin/$program"
		for library in $(chroot "$root" ldd "$path" 2>/dev/null | grep -o '/[^ ]*' || true); do
			install -D "$root$(chroot "$root" realpath "$library")" "$worker$library"
		done
	done
	install dockerd-entrypoint.sh "$worker/usr/local/bin/"
	echo '{"registry-mirrors": ["http://10.99.0.1:5000"], "insecure-registries": ["10.99.0.1:5000"]}' \
		>"$worker/etc/docker/daemon.json"
	for name in busybox worker; do
		tar -C "$1/$name" --owner=0 --group=0 -cf "$1/$name.tar" .
		rm -r "${1:?}/$name"
	done
}

cached servers kubernetes/{go.mod,go.sum,main.go}
cached packages
cached roots dockerd-entrypoint.sh "$checkout/scripts/engines/debian13.sh" "$(command -v busybox)"
