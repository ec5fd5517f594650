# shellcheck shell=bash
# shellcheck disable=SC2034  # The other files read these.
# What the machine's side and the root folder's side both know.

ALL_REGIONS=(east west)
SETTINGS=(LAB_PORT_BASE LAB_KEYSTONE LAB_TOKEN_TTL LAB_PAGE_SIZE LAB_DEBUG)
# In the root folder, this holds what `lab install` has prepared.
PREPARED=/var/lib/lab

say() { echo "lab: $*" >&2; }
die() { say "$*"; exit 1; }

# load_settings [up]: they are fixed by the first start and then kept until `lab down`. With "up", a different value is an error.
load_settings() {
	local name value
	if [[ -f $LAB_DIR/settings ]]; then
		while IFS='=' read -r name value; do
			[[ ${1:-} != up || ${!name:-$value} == "$value" ]] || die "this lab runs with $name=$value: run 'lab down' first"
			printf -v "$name" %s "$value"
		done <"$LAB_DIR/settings"
	fi
	: "${LAB_PORT_BASE:=21000}" "${LAB_KEYSTONE:=separate}" "${LAB_TOKEN_TTL:=3600}" "${LAB_PAGE_SIZE:=1000}" "${LAB_DEBUG:=false}"
	[[ $LAB_KEYSTONE == @(separate|shared) ]] || die "LAB_KEYSTONE must be separate or shared"
	[[ $LAB_PORT_BASE$LAB_TOKEN_TTL$LAB_PAGE_SIZE == +([0-9]) ]] ||
		die "LAB_PORT_BASE, LAB_TOKEN_TTL and LAB_PAGE_SIZE must be numbers"
	DB_PORT=$LAB_PORT_BASE AMQP_PORT=$((LAB_PORT_BASE + 1))
	EPMD_PORT=$((LAB_PORT_BASE + 2)) ERLANG_PORT=$((LAB_PORT_BASE + 3)) KUBE_PORT=$((LAB_PORT_BASE + 12))
}

# `lab down` deletes inside LAB_DIR, so the lab uses only a folder that is its own.
claim_dir() {
	local name
	[[ $LAB_DIR$LAB_HOME == +([A-Za-z0-9_./+-]) ]] || die "LAB_DIR and LAB_HOME must be plain paths"
	if [[ ! -f $LAB_DIR/.lab ]]; then
		[[ -z $(ls -A "$LAB_DIR" 2>/dev/null) ]] || die "$LAB_DIR is not empty and is not a lab folder"
		mkdir -p "$LAB_DIR" && chmod 700 "$LAB_DIR" && touch "$LAB_DIR/.lab"
	fi
	mkdir -p "$LAB_DIR"/{run,log,data}
	for name in "${SETTINGS[@]}"; do echo "$name=${!name}"; done >"$LAB_DIR/settings"
}
