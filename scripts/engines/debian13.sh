# shellcheck shell=bash
# Makes the Debian 13 system that has the newer engines. The cache is keyed by this file, so a change here costs
# everyone a new system: what a run can do for itself belongs in guest.sh.

# Prints the system's directory, which holds root/, and what qemu boots: disk.img, kernel and initrd.
debian13() {
	local cache=${NESTBOX_TEST_CACHE:-$checkout/.cache/engines} system
	system=$cache/debian13-$(sha256sum <"${BASH_SOURCE[0]}" | cut -c1-12)
	mkdir -p "$cache"
	(
		flock 9
		[[ ! -e $system/complete ]] || exit 0
		install_missing mmdebstrap:mmdebstrap mke2fs:e2fsprogs \
			/usr/share/keyrings/debian-archive-keyring.gpg:debian-archive-keyring
		say "making $system, which takes a few minutes and 2 GB"
		rm -rf --one-file-system "$system"
		mkdir "$system"
		bootstrap_debian13 "$system/root"
		configure_debian13 "$system/root"
		cp "$system"/root/boot/vmlinuz-* "$system/kernel"
		cp "$system"/root/boot/initrd.img-* "$system/initrd"
		mke2fs -q -t ext4 -d "$system/root" "$system/disk.img" 12G
		touch "$system/complete"
	) 9>"$cache/lock" >&2
	realpath "$system"
}

bootstrap_debian13() {
	local mirror packages=(
		linux-image-cloud-amd64 initramfs-tools kmod udev systemd-sysv dbus dbus-user-session libpam-systemd apparmor
		docker.io docker-cli podman catatonit runc crun rootlesskit slirp4netns uidmap iptables iproute2
		busybox-static ca-certificates curl git procps python3
	)
	# Without a Debian source on this machine, mmdebstrap chooses one.
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
	# An initrd with every driver takes long to make and to unpack, and one driver is enough to reach the disk.
	unshare --mount mmdebstrap --quiet --mode=root --variant=apt --include="${packages[*]}" \
		--dpkgopt=force-unsafe-io \
		--essential-hook='mkdir -p "$1"/etc/initramfs-tools/conf.d "$1"/usr/share/initramfs-tools/modules.d' \
		--essential-hook='echo MODULES=list >"$1"/etc/initramfs-tools/conf.d/qemu' \
		--essential-hook='echo virtio_blk >"$1"/usr/share/initramfs-tools/modules.d/qemu' \
		trixie "$1" ${mirror:+"$mirror"}
}

configure_debian13() {
	echo debian13 >"$1/etc/hostname"
	echo '127.0.0.1 localhost debian13' >"$1/etc/hosts"
	: >"$1/etc/resolv.conf"
	# Without an id, systemd takes each boot for the first and enables every service again.
	od -An -N16 -tx1 /dev/urandom | tr -d ' ' >"$1/etc/machine-id"
	cat >"$1/etc/systemd/system/job.service" <<-'END'
		[Unit]
		Description=Run the job on the second disk, and power off
		After=multi-user.target
		SuccessAction=poweroff-immediate
		FailureAction=poweroff-immediate

		[Service]
		ExecStartPre=mount --mkdir /dev/vdb /job
		ExecStart=bash /job/start

		[Install]
		WantedBy=multi-user.target
	END
	chroot "$1" sh -e <<-'END'
		useradd --create-home --uid 1000 --groups docker member
		useradd --create-home --uid 1001 rootless
		ln -s /usr/share/docker.io/contrib/dockerd-rootless*.sh /usr/bin/
		systemctl --quiet enable job
		cd /etc/systemd/system
		rm -f -- *.wants/docker.* *.wants/containerd.* *.wants/podman* timers.target.wants/*
		systemctl --quiet mask getty.target ldconfig.service
	END
}
