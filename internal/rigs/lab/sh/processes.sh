# shellcheck shell=bash
# Starts, finds and stops the lab's processes. Each has a name, a pid file and a log.

# The start time goes into the pid file, so a pid that was reused is never signalled.
started_at() {
	local stat
	{ read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
	read -ra stat <<<"${stat##*) }"
	[[ ${stat[0]} != Z ]] && echo "${stat[19]}"
}

pid_of() {
	local pid since
	{ read -r pid since <"$LAB_DIR/run/$1.pid"; } 2>/dev/null &&
		[[ $(started_at "$pid") == "$since" ]] && echo "$pid"
}

running() { pid_of "$1" >/dev/null; }
listening() { (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }
answers() { curl -s -o /dev/null --noproxy '*' --max-time 5 "$@"; }

# spawn NAME PORT [VAR=VALUE...] COMMAND...: own process group, empty environment. PORT may be "-".
spawn() {
	local name=$1 port=$2
	shift 2
	! running "$name" || return 0
	[[ $port == - ]] || ! listening "$port" || die "port $port, wanted for $name, is taken: run 'lab down' and set LAB_PORT_BASE"
	(cd "$LAB_DIR" && exec setsid env -i PATH="$PATH" LANG=C.UTF-8 "$@") \
		</dev/null >>"$LAB_DIR/log/$name.log" 2>&1 &
	echo "$! $(started_at $! || true)" >"$LAB_DIR/run/$name.pid"
	disown $!
}

# halt SIGNAL NAME...
halt() {
	local signal=$1 name pid deadline=$((SECONDS + 30))
	shift
	for name; do
		if pid=$(pid_of "$name"); then kill "-$signal" -- "-$pid" 2>/dev/null || true; fi
	done
	for name; do
		while pid=$(pid_of "$name"); do
			((SECONDS < deadline)) || kill -KILL -- "-$pid" 2>/dev/null || true
			sleep 0.1
		done
	done
}

# await NAME COMMAND...: until COMMAND succeeds; gives up at once if process NAME is gone.
await() {
	local name=$1 deadline=$((SECONDS + 300))
	shift
	until "$@"; do
		if ! running "$name" || ((SECONDS > deadline)); then
			tail -n 20 "$LAB_DIR/log/$name.log" >&2
			die "$name did not start: see $LAB_DIR/log/$name.log"
		fi
		sleep 0.2
	done
}

join_jobs() {
	local job failed=0
	for job; do wait "$job" || failed=1; done
	return "$failed"
}

process_names() {
	local file
	for file in "$LAB_DIR"/run/*.pid; do
		[[ ! -e $file || $file == */root.pid ]] || basename "$file" .pid # That one is in the machine's process namespace.
	done
}

# forget NAME...: ends processes that are not to come back, so that `lab status` does not miss them.
forget() {
	local name
	halt KILL "$@"
	for name; do rm -f "$LAB_DIR/run/$name.pid"; done
}

cmd_status() {
	local name pid state memory total=0 failed=0 names
	mapfile -t names < <(process_names)
	((${#names[@]})) || die "nothing runs in $LAB_DIR"
	for name in "${names[@]}"; do
		if pid=$(pid_of "$name"); then
			state=running
			[[ $(ps -o state= -p "$pid") != T ]] || state=frozen failed=1
			memory=$(for p in $(ps -o pid= -s "$pid"); do cat "/proc/$p/smaps_rollup" 2>/dev/null || true; done |
				awk '$1 == "Pss:" {kb += $2} END {print int(kb / 1024)}')
			total=$((total + memory))
			printf '%-22s %-8s pid %-8s %5d MiB\n' "$name" "$state" "$pid" "$memory"
		else
			printf '%-22s stopped\n' "$name"
			failed=1
		fi
	done
	printf '%-44s %5d MiB\n' total "$total"
	return "$failed"
}

cmd_signal() {
	local name pid
	(($# > 1)) || die "name a signal and a process"
	for name in "${@:2}"; do
		pid=$(pid_of "$name") || die "no process '$name' runs"
		kill "-$1" -- "-$pid"
	done
}
