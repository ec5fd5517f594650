# shellcheck shell=bash
# The lab's root folder is a Debian 13 system. A running lab has one mount namespace and one process namespace in it. All its
# processes, mounts and network namespaces end with the first process there, so nothing can be left behind.

# The repository is /src there.
# shellcheck disable=SC2034  # lab reads it.
MAIN=/src/internal/rigs/lab/sh/main.sh
NEW_NAMESPACES=(unshare --mount --pid --fork --kill-child)
CLEAN_ENV=(env -i PATH="/usr/sbin:/usr/bin:$LAB_HOME/kube/bin:$LAB_HOME/helm/bin" HOME=/run LANG=C.UTF-8 LAB_HOME="$LAB_HOME" LAB_DIR="$LAB_DIR")

build_root() {
	[[ ! -f $ROOT/.built ]] || return 0
	say "making a Debian 13 system in $ROOT (log: $LAB_HOME/install.log)"
	rm -rf --one-file-system "$ROOT"
	mkdir -p "$ROOT/etc/dpkg/dpkg.cfg.d"
	printf '%s\n' force-unsafe-io 'path-exclude=/usr/share/'{doc,man,locale}'/*' >"$ROOT/etc/dpkg/dpkg.cfg.d/lab"
	"${NEW_NAMESPACES[@]}" debootstrap --variant=minbase trixie "$ROOT" ${LAB_MIRROR:+"$LAB_MIRROR"} >"$LAB_HOME/install.log" 2>&1 ||
		{ tail -n 20 "$LAB_HOME/install.log" >&2; die "debootstrap failed"; }
	# This keeps the packages from starting their daemons.
	printf '#!/bin/sh\nexit 101\n' >"$ROOT/usr/sbin/policy-rc.d"
	chmod +x "$ROOT/usr/sbin/policy-rc.d"
	printf '%s\n' 'APT::Install-Recommends "false";' 'Acquire::Languages "none";' >"$ROOT/etc/apt/apt.conf.d/lab"
	touch "$ROOT/.built"
}

# share FOLDER PATH OPTIONS: shows a folder of the machine at a path in the root folder.
share() { mkdir -p "$ROOT$2" && mount --bind -o "$3" "$1" "$ROOT$2"; }

# mount_root COMMAND...: makes the root folder the root of a new mount namespace, and runs a command there.
mount_root() {
	(($$ == 1)) || die "mount-root needs namespaces of its own"
	cp /etc/hosts /etc/resolv.conf "$ROOT/etc/"
	mount --bind "$ROOT" "$ROOT"
	mount -t proc proc "$ROOT/proc"
	mount -t sysfs -o ro sysfs "$ROOT/sys"
	mount -t tmpfs tmpfs "$ROOT/run"
	mount --rbind /dev "$ROOT/dev"
	share "$REPO" /src ro
	share "$LAB_HOME" "$LAB_HOME" rw
	[[ ! -d $LAB_DIR ]] || share "$LAB_DIR" "$LAB_DIR" rw
	cd "$ROOT" || exit
	pivot_root . mnt
	hash -r
	/usr/bin/umount --lazy /mnt
	exec /usr/bin/"${CLEAN_ENV[0]}" "${CLEAN_ENV[@]:1}" "$@"
}

in_new_root() { "${NEW_NAMESPACES[@]}" "$SRC/lab" mount-root "$@"; }

open_root() {
	spawn root - LAB_HOME="$LAB_HOME" LAB_DIR="$LAB_DIR" "${NEW_NAMESPACES[@]}" "$SRC/lab" mount-root \
		tini -- sh -c 'touch /run/open && exec sleep infinity'
	await root test -e "/proc/$(<"$LAB_DIR/run/root.pid" cut -d' ' -f1)/root/run/open"
}

in_root() {
	local pid
	pid=$(pid_of root)
	nsenter --mount="/proc/$pid/ns/mnt" --pid="/proc/$pid/ns/pid_for_children" "${CLEAN_ENV[@]}" "$@"
}

# unshare ends only after its child, and that only after all other processes of its namespace.
close_root() {
	local pid
	pid=$(pid_of root) || return 0
	pkill -KILL --parent "$pid" || true
	while running root; do sleep 0.1; done
}
