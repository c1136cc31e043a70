# Runs an engine whose socket and files are all in DIR: sh engine.sh KIND DIR UID
# The caller gives it mount, network and pid namespaces of its own. So it sees nothing of the machine's engine,
# cannot change the machine's network (dockerd --bridge=none deletes docker0), and leaves no process or mount.
set -eu
kind=$1 dir=$2 uid=$3
[ $$ = 1 ] || { echo "this must run in namespaces of its own" >&2; exit 1; }
cd "$dir"
mount -t proc proc /proc

for shared in /run /dev/shm /var/tmp /etc/docker /etc/cni /var/lib /opt/containerd; do
	[ ! -d $shared ] || mount -t tmpfs tmpfs $shared
done
# The user and its subordinate ids exist only in these copies.
echo "nestbox-test:x:$uid:$uid::$dir/home:/bin/sh" | cat /etc/passwd - >passwd
echo "nestbox-test:x:$uid:" | cat /etc/group - >group
echo nestbox-test:700000:65536 | tee subuid >subgid
for file in passwd group subuid subgid; do
	chmod 644 $file
	mount --bind $file /etc/$file
done
mkdir -p home run
echo '{}' >daemon.json
# crun refuses a machine with both cgroup layouts.
cat >containers.conf <<END
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
END
export HOME="$dir/home" CONTAINERS_CONF="$dir/containers.conf"

docker="dockerd --config-file=$dir/daemon.json --host=unix://$dir/socket --data-root=$dir/data --exec-root=$dir/run
	--pidfile=$dir/run/pid --bridge=none --iptables=false --ip-forward=false --ip-masq=false"
cgroup=--cgroup-parent=/${dir##*/}
podman="podman --root=$dir/data --runroot=$dir/run/storage --tmpdir=$dir/run/tmp"
podman="$podman system service --time=0 unix://$dir/socket"
user="setpriv --reuid=$uid --regid=$uid --clear-groups env XDG_RUNTIME_DIR=$dir/run USER=nestbox-test"
case $kind in rootless-*) chown "$uid:$uid" . home run ;; esac

# The shell stays PID 1, and reaps what the engine leaves to it.
case $kind in
runsc)
	echo "{\"runtimes\": {\"runsc\": {\"path\": \"$(command -v runsc)\", \"runtimeArgs\": [\"--network=none\"]}}}" \
		>daemon.json
	$docker $cgroup
	;;
userns-remap) $docker $cgroup --userns-remap=nestbox-test ;;
podman) $podman ;;
rootless-podman) $user $podman ;;
rootless-docker) $user rootlesskit --state-dir="$dir/run/kit" --copy-up=/run --propagation=rslave $docker ;;
esac
exit 1
