# shellcheck shell=bash
# Runs an engine whose socket and files are all in DIR:
#
#   bash namespace.sh ENGINE DIR UID CGROUP [DEBIAN13_ROOT PROGRAMS]
#
# The caller gives it mount, network and pid namespaces of its own. So it sees nothing of the machine's engine,
# cannot change the machine's network (dockerd makes or deletes docker0), and leaves no process or mount.
set -eu
umask 022
engine=$1 dir=$2 uid=$3 cgroup=$4 debian13=${5:-} programs=${6:-}
[[ $$ == 1 ]] || { echo "this must run in namespaces of its own" >&2; exit 1; }
source "$(dirname "$0")/setups.sh"
cd "$dir"
mount -t proc proc /proc

# The user, its subordinate ids and the engine's settings exist only in this layer over /etc.
mkdir -p etc/upper etc/work
mount -t overlay -o "lowerdir=/etc,upperdir=$dir/etc/upper,workdir=$dir/etc/work" overlay /etc
echo "nestbox-test:x:$uid:$uid::$dir/home:/bin/sh" >>/etc/passwd
echo "nestbox-test:x:$uid:" >>/etc/group
echo nestbox-test:700000:65536 | tee /etc/subuid >/etc/subgid

for shared in /run /dev/shm /var/tmp /etc/docker /etc/cni /var/lib /opt/containerd; do
	[[ ! -d $shared ]] || mount -t tmpfs tmpfs $shared
done
# crun refuses a machine with both cgroup layouts.
! mountpoint -q /sys/fs/cgroup/unified || umount /sys/fs/cgroup/unified

mkdir home run
# Podman would otherwise ask for a higher limit than this machine may allow.
cat >containers.conf <<END
[containers]
default_ulimits = ["nofile=$(ulimit -Hn):$(ulimit -Hn)", "nproc=$(ulimit -Hu):$(ulimit -Hu)"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
END
if [[ -n $debian13 ]]; then
	mkdir /run/debian13 /run/programs
	mount --bind -o ro "$debian13" /run/debian13
	mount --bind -o ro "$programs" /run/programs
	PATH=/run/programs:$PATH
	install -D -m 644 {"$debian13",}/etc/containers/policy.json
	cat >>containers.conf <<-END
		runtime = "/run/programs/crun"
		conmon_path = ["/run/programs/conmon"]
		helper_binaries_dir = ["/run/programs"]
	END
else
	echo 'runtime = "runc"' >>containers.conf
fi
daemon_json "$engine" >daemon.json
export HOME=$dir/home CONTAINERS_CONF=$dir/containers.conf

docker=(dockerd "--config-file=$dir/daemon.json" "--host=unix://$dir/socket" "--group=$uid" "--data-root=$dir/data"
	"--exec-root=$dir/run" "--pidfile=$dir/run/pid" --iptables=false --ip-forward=false --ip-masq=false)
podman=(podman "--root=$dir/data" "--runroot=$dir/run/storage" "--tmpdir=$dir/run/tmp"
	system service --time=0 "unix://$dir/socket")
user=(setpriv "--reuid=$uid" "--regid=$uid" --clear-groups env "XDG_RUNTIME_DIR=$dir/run" USER=nestbox-test)
[[ $engine != rootless-* ]] || chown "$uid:$uid" . home run

# The shell stays PID 1, and reaps what the engine leaves to it.
case $engine in
podman) "${podman[@]}" ;;
rootless-podman) "${user[@]}" "${podman[@]}" ;;
rootless-docker)
	# Docker 26 panics when it is asked for its version, if it knows of a RootlessKit that has no network driver.
	[[ -z $debian13 ]] || docker=(env -u ROOTLESSKIT_STATE_DIR "${docker[@]}" --rootless)
	"${user[@]}" rootlesskit "--state-dir=$dir/run/kit" --copy-up=/run --propagation=rslave \
		unshare --net "${docker[@]}" --group=0
	;;
*) "${docker[@]}" "--cgroup-parent=/$cgroup" ;;
esac
exit 1
