# shellcheck shell=bash
# The place vm: Debian 13 under qemu, with cgroup v2, systemd and AppArmor, and no network. The job goes in on a second
# disk, where guest.sh runs it. Output and the exit code come back through two serial ports. No run changes the system.

run_there() {
	[[ $(uname -m) == x86_64 ]] || die "the virtual machine needs an amd64 host"
	install_missing qemu-system-x86_64:qemu-system-x86 mke2fs:e2fsprogs
	local system qemu
	system=$(debian13)
	job=$top/job
	pack "$@"
	cp "$checkout"/scripts/engines/{setups,guest}.sh "$job"
	{ declare -p setups packed && echo 'source /job/guest.sh'; } >"$job/start"
	chmod 755 "$job"
	mke2fs -q -t ext4 -O ^has_journal -d "$job" "$top/job.img" 8G >/dev/null

	# Emulation is the slower for a second processor, for the kernel's mitigations, and for code that moves in memory.
	local processor=(-accel tcg,thread=single,tb-size=768 -cpu Nehalem -smp 1)
	# Some virtual machines have a /dev/kvm without the processor's support, and that cannot run Debian's kernel.
	if [[ -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
		processor=(-accel kvm -cpu host -smp 2)
	fi
	local kernel=(root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off norandmaps tsc=reliable nowatchdog
		systemd.default_timeout_start_sec=600 systemd.default_device_timeout_sec=600)
	mkfifo "$top/output"
	say "booting the virtual machine"
	TMPDIR=$top setpriv --pdeathsig KILL qemu-system-x86_64 -nodefaults -display none -nic none -no-reboot \
		-machine q35 -m 3G "${processor[@]}" -device virtio-rng-pci -serial "file:$top/console" \
		-kernel "$system/kernel" -initrd "$system/initrd" -append "${kernel[*]}" \
		-drive "if=virtio,format=raw,cache=unsafe,snapshot=on,file=${system//,/,,}/disk.img" \
		-drive "if=virtio,format=raw,cache=unsafe,file=$top/job.img" -device virtio-serial-pci \
		-chardev "file,id=output,path=$top/output" -device virtserialport,chardev=output,name=output \
		-chardev "file,id=code,path=$top/code" -device virtserialport,chardev=code,name=code 9>"$top/output" &
	qemu=$!
	cat "$top/output" &
	# A machine that hangs as it boots would never end.
	local deadline=$((SECONDS + 900))
	while [[ ! -s $top/code ]] && kill -0 "$qemu" 2>/dev/null; do
		((SECONDS < deadline)) || kill "$qemu"
		sleep 1
	done
	wait
	local code=''
	[[ ! -e $top/code ]] || read -r _ code <"$top/code" || true
	if [[ -z $code ]]; then
		tail -n 30 "$top/console" >&2 || true
		die "the virtual machine ended before its job did"
	fi
	return "$code"
}
