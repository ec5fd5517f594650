# shellcheck shell=bash
# Starts the regions' OpenStack services, and stops their APIs for an outage.

APIS=(keystone placement glance neutron nova octavia barbican)

# ---- MariaDB and RabbitMQ: one of each, with separate databases and virtual hosts for each region

# With snapshot isolation, Octavia answers one of two simultaneous writes of a project with 503 "Project busy".
MARIADB_OPTIONS=(--innodb-snapshot-isolation=0 --innodb-file-per-table=0 --innodb-log-file-size=16M --innodb-buffer-pool-size=128M
	--innodb-flush-log-at-trx-commit=0 --innodb-doublewrite=0 --innodb-flush-method=nosync --skip-sync-frm
	--character-set-server=utf8mb3 --skip-name-resolve --max-connections=1000 --user="$(id -un)")

sql() { mariadb --no-defaults -h127.0.0.1 -P"$DB_PORT" -ulab -plab "$@"; }
sql_ready() { sql -e 'select 1' &>/dev/null; }

# shellcheck disable=SC2120  # install.sh passes flags.
start_mariadb() {
	spawn mariadb "$DB_PORT" mariadbd --no-defaults "${MARIADB_OPTIONS[@]}" --datadir="$LAB_DIR/data/mariadb" \
		--bind-address=127.0.0.1 --port="$DB_PORT" --socket=mariadb.sock --pid-file=mariadb.pid "$@"
	await mariadb sql_ready
}

start_rabbitmq() {
	local dir=$LAB_DIR/data/rabbitmq
	mkdir -p "$dir"
	echo '[].' >"$dir/plugins"
	: >"$dir/env.conf"
	jq -n '{users: [{name: "lab", password: "lab", tags: ""}], vhosts: [{name: $ARGS.positional[]}],
		permissions: [{user: "lab", vhost: $ARGS.positional[], configure: ".*", write: ".*", read: ".*"}]}' \
		--args "${ALL_REGIONS[@]}" >"$dir/definitions.json"
	printf '%s\n' "listeners.tcp.1 = 127.0.0.1:$AMQP_PORT" "load_definitions = $dir/definitions.json" \
		"log.console = true" "log.file = false" >"$dir/rabbitmq.conf"
	spawn epmd "$EPMD_PORT" epmd -address 127.0.0.1 -port "$EPMD_PORT"
	await epmd listening "$EPMD_PORT"
	spawn rabbitmq "$AMQP_PORT" HOME="$dir" ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT="$EPMD_PORT" \
		ERL_AFLAGS='-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}' \
		RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none' \
		RABBITMQ_NODENAME=lab@localhost RABBITMQ_DIST_PORT="$ERLANG_PORT" RABBITMQ_ALLOW_INPUT= \
		RABBITMQ_CONF_ENV_FILE="$dir/env.conf" RABBITMQ_CONFIG_FILE="$dir/rabbitmq.conf" \
		RABBITMQ_ENABLED_PLUGINS_FILE="$dir/plugins" RABBITMQ_MNESIA_BASE="$dir/mnesia" \
		RABBITMQ_LOG_BASE="$dir/log" /usr/lib/rabbitmq/bin/rabbitmq-server
}

# ---- a region

first_port() {
	case $1 in
	east) echo $((LAB_PORT_BASE + 20)) ;;
	west) echo $((LAB_PORT_BASE + 40)) ;;
	*) die "unknown region '$1' (east, west)" ;;
	esac
}

# Sets the variables that the functions below, etc/*.conf and py/cloud.py read.
use_region() {
	local api port
	port=$(first_port "$1")
	export REGION=$1 IDENTITY=$1 DIR=$LAB_DIR/data/$1
	[[ $LAB_KEYSTONE == separate ]] || IDENTITY=east
	for api in "${APIS[@]}"; do export "${api^^}_PORT=$((port++))"; done
	AUTH_URL=http://127.0.0.1:$(first_port "$IDENTITY")/v3
	export AUTH_URL
	PYTHON=(HOME="$DIR/etc" XDG_CACHE_HOME="$DIR/state/cache" PYTHONPATH="$DIR/python" PYTHONWARNINGS=ignore LAB_REGION="$1"
		EVENTLET_NO_GREENDNS=yes OPENBLAS_NUM_THREADS=1 /usr/bin/python3 -Bsu "$SRC/py/run.py")
}

new_key() { openssl rand -base64 32 | tr '+/' '-_' | tr -d '\n'; }

# shellcheck disable=SC2034  # The files under etc name these variables.
render() {
	local text DB=mysql+pymysql://lab:lab@127.0.0.1:$DB_PORT/$REGION
	local TOKEN_TTL=$LAB_TOKEN_TTL PAGE_SIZE=$LAB_PAGE_SIZE DEBUG=$LAB_DEBUG SERVICE_AUTH BARBICAN_KEY name
	BARBICAN_KEY=$(new_key)
	SERVICE_AUTH=$(printf '%s\n' "auth_type = password" "auth_url = $AUTH_URL" "username = service" \
		"password = $IDENTITY-service-password" "project_name = service" \
		"user_domain_id = default" "project_domain_id = default")
	text=$(cat "$SRC/etc/common.conf" "$SRC/etc/$1.conf")
	while [[ $text =~ @([A-Z_]+)@ ]]; do
		name=${BASH_REMATCH[1]}
		text=${text//"@$name@"/"${!name}"}
	done
	echo "$text" >"$DIR/etc/$1.conf"
}

configure_region() {
	local api n keys info=$DIR/python/lab_amphora-1.dist-info
	mkdir -p "$DIR"/{etc,state/locks} "$info"
	for api in "${APIS[@]}"; do AMPHORA_NETWORK='' render "$api"; done
	for n in 1 2 3; do
		# A compute service keeps its identity in a file under state_path.
		mkdir -p "$DIR/state/host$n"
		printf '[DEFAULT]\nhost = %s\nstate_path = %s\n' "$REGION-host$n" "$DIR/state/host$n" >"$DIR/etc/host$n.conf"
	done
	cp "$PREPARED/paste/barbican-api-paste.ini" "$DIR/etc/"
	for keys in keys credential-keys; do
		mkdir -p "$DIR/state/$keys" && chmod 700 "$DIR/state/$keys"
		for n in 0 1; do new_key >"$DIR/state/$keys/$n"; done
	done
	openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=amphora-ca \
		-keyout "$DIR/state/ca.key" -out "$DIR/state/ca.crt" 2>/dev/null
	printf 'Metadata-Version: 2.1\nName: lab-amphora\nVersion: 1\n' >"$info/METADATA"
	printf '[octavia.amphora.drivers]\nlab = lab_amphora:Driver\n' >"$info/entry_points.txt"
}

# manage SERVICE MODULE:FUNCTION ARG...: run a management command to its end.
manage() {
	local log=$LAB_DIR/log/$REGION-$1-manage.log config=(--config-file "$DIR/etc/$1.conf")
	[[ $1 != barbican ]] || config=()
	env -i PATH=/usr/bin:/bin LANG=C.UTF-8 "${PYTHON[@]}" "$2" "${config[@]}" "${@:3}" </dev/null >>"$log" 2>&1 ||
		{ tail -n 20 "$log" >&2; die "$1 ${*:3} failed: see $log"; }
}

cloud() { /usr/bin/python3 -BI "$SRC/py/cloud.py" "$@"; }

# daemon NAME PORT SERVICE MODULE:FUNCTION [ARG...]
daemon() {
	local program=${1%[0-9]}
	spawn "$REGION-$1" "$2" LAB_PROGRAM="$program" "${PYTHON[@]}" "$4" --config-file "$DIR/etc/$3.conf" "${@:5}"
}

start_apis() {
	local api port
	for api; do
		port=${api^^}_PORT
		case $api in
		nova) daemon nova "${!port}" nova nova.cmd.api_os_compute:main ;;
		glance) daemon glance "${!port}" glance glance.cmd.api:main ;;
		neutron) daemon neutron "${!port}" neutron neutron.cmd.eventlet.server:main ;;
		*) spawn "$REGION-$api" "${!port}" "${PYTHON[@]}" wsgi "$api" "${!port}" "$DIR/etc/$api.conf" ;;
		esac
	done
}

await_apis() {
	local api port
	for api; do
		port=${api^^}_PORT
		await "$REGION-$api" answers "http://127.0.0.1:${!port}/"
	done
}

seed_identity() {
	if [[ $REGION == "$IDENTITY" ]]; then
		manage keystone keystone.cmd.manage:main bootstrap --bootstrap-password "$REGION-admin-password" \
			--bootstrap-region-id "$REGION" --bootstrap-public-url "$AUTH_URL" --bootstrap-internal-url "$AUTH_URL"
		start_apis keystone
		await_apis keystone
		cloud seed_accounts
	fi
	cloud seed_catalog
}

start_region() {
	local n
	start_ovn
	start_link
	start_apis placement glance neutron nova barbican
	daemon nova-conductor - nova nova.cmd.conductor:main
	await_apis placement
	daemon nova-scheduler - nova nova.cmd.scheduler:main
	await "$REGION-nova-conductor" grep -q 'Starting conductor node' "$LAB_DIR/log/$REGION-nova-conductor.log"
	for n in 1 2 3; do
		daemon "nova-compute$n" - nova nova.cmd.compute:main --config-file "$DIR/etc/host$n.conf"
	done
	await_apis glance neutron nova
	cloud seed_resources
	AMPHORA_NETWORK=$(jq -r .amphora_network "$DIR/ids.json") render octavia
	daemon octavia-agent - octavia lab_ovn:agent
	start_apis octavia
	daemon octavia-worker - octavia octavia.cmd.octavia_worker:main
	cloud wait_hosts
	manage nova nova.cmd.manage:main cell_v2 discover_hosts
	cloud seed_zones
	await_apis octavia barbican
	await "$REGION-octavia-worker" grep -q 'Starting V2 consumer' "$LAB_DIR/log/$REGION-octavia-worker.log"
	touch "$DIR/ready"
}

# ---- commands

cmd_up() {
	local region new=() jobs=()
	(($#)) || set -- "${ALL_REGIONS[@]}"
	for region; do first_port "$region" >/dev/null; done
	[[ $LAB_KEYSTONE == separate ]] || set -- east "$@"
	for region in "${ALL_REGIONS[@]}"; do
		[[ " $* " == *" $region "* ]] || continue
		if [[ ! -d $LAB_DIR/data/$region ]]; then
			new+=("$region")
		elif [[ -f $LAB_DIR/data/$region/ready ]] && running mariadb && running "$region-nova-conductor"; then
			(cmd_start "$region") &
			wait $!
		else
			die "$region is left over from an earlier start: run 'lab down' first"
		fi
	done
	((${#new[@]})) || { say "already up"; return; }

	start_outside
	start_control
	start_rabbitmq
	[[ -d $LAB_DIR/data/mariadb ]] || cp -r "$PREPARED/mariadb" "$LAB_DIR/data/mariadb"
	start_mariadb
	for region in "${new[@]}"; do
		rm -f "$LAB_DIR/log/$region"-*.log
		(use_region "$region"; configure_region; seed_identity) &
		jobs+=($!)
		[[ $LAB_KEYSTONE == separate ]] || wait $!
	done
	join_jobs "${jobs[@]}"
	await rabbitmq listening "$AMQP_PORT"
	jobs=()
	for region in "${new[@]}"; do
		(use_region "$region"; start_region) &
		jobs+=($!)
	done
	join_jobs "${jobs[@]}"
	{ echo "clouds:"; cat "$LAB_DIR"/data/*/clouds.part; } >"$LAB_DIR/clouds.yaml"
	say "${new[*]} up ($SECONDS s): $LAB_DIR/clouds.yaml"
}

use_ready_region() {
	use_region "$1"
	[[ -f $DIR/ready ]] || die "$REGION is not up"
}

cmd_check() {
	local region
	if (($# == 0)); then
		for region in "${ALL_REGIONS[@]}"; do [[ ! -d $LAB_DIR/data/$region ]] || set -- "$@" "$region"; done
		(($#)) || die "no region is up"
	fi
	for region; do
		use_ready_region "$region"
		LAB=$SRC/sh/main.sh cloud check
	done
}

# choose_apis REGION [API...]: fills CHOSEN. Outages touch the APIs only, because the fake
# hypervisors keep their servers in memory.
choose_apis() {
	local api
	(($#)) || die "name a region"
	use_ready_region "$1"
	shift
	local known=("${APIS[@]}")
	[[ $REGION == "$IDENTITY" ]] || known=("${APIS[@]:1}")
	for api; do [[ " ${known[*]} " == *" $api "* ]] || die "unknown API '$api' (${known[*]})"; done
	if (($#)); then CHOSEN=("$@"); else CHOSEN=("${known[@]}"); fi
}

signal_apis() {
	local api pid
	for api in "${CHOSEN[@]}"; do
		if pid=$(pid_of "$REGION-$api"); then kill "-$1" -- "-$pid"; fi
	done
}

cmd_stop() { choose_apis "$@"; halt KILL "${CHOSEN[@]/#/$REGION-}"; }
cmd_freeze() { choose_apis "$@"; signal_apis STOP; }

cmd_start() {
	choose_apis "$@"
	signal_apis CONT
	start_apis "${CHOSEN[@]}"
	await_apis "${CHOSEN[@]}"
}

# Octavia has no request for this: operators edit its database.
cmd_abandon() {
	[[ $# == 2 && $2 == +([0-9a-f-]) ]] || die "name a region and the ID of a load balancer"
	use_ready_region "$1"
	sql "${REGION}_octavia" -e "UPDATE load_balancer SET provisioning_status = 'ERROR'
		WHERE id = '$2' AND provisioning_status LIKE 'PENDING%'"
}

cmd_openstack() { OS_CLIENT_CONFIG_FILE=$LAB_DIR/clouds.yaml exec openstack "$@"; }
