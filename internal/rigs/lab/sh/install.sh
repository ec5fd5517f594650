# shellcheck shell=bash
# shellcheck disable=SC2030,SC2031  # build_databases changes settings in a subshell on purpose
# The part of `lab install` that runs in the root folder.

DATABASES=(keystone placement glance neutron nova_api nova nova_cell0 octavia barbican)
OPENSTACK_PACKAGES=(python3-{keystone,placement,glance,neutron,nova,octavia,ovn-octavia-provider,barbican})
PACKAGES=("${OPENSTACK_PACKAGES[@]}" python3-{pymysql,waitress,paste,openstackclient,octaviaclient} mariadb-server rabbitmq-server
	openvswitch-switch ovn-central ovn-host haproxy iproute2 ethtool nftables
	etcd-server containerd runc containernetworking-plugins buildah netavark unbound
	ca-certificates curl jq openssl procps tini)

install_packages() {
	local package missing=()
	for package in "${PACKAGES[@]}"; do
		[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	say "installing ${#missing[@]} Debian packages (log: $LAB_HOME/install.log)"
	export DEBIAN_FRONTEND=noninteractive
	{ dpkg --configure -a && apt-get update && apt-get install -y "${missing[@]}" && apt-get clean; } </dev/null >>"$LAB_HOME/install.log" 2>&1 ||
		{ tail -n 20 "$LAB_HOME/install.log" >&2; die "apt-get failed"; }
}

# Only the stock WSGI pipelines are wanted from these packages. Installing them would configure the services.
unpack_pipelines() {
	local tmp=$PREPARED/debs deb package
	[[ ! -d $PREPARED/paste ]] || return 0
	rm -rf "$tmp" && mkdir -p "$tmp/paste"
	(cd "$tmp" && apt-get download -qq -o APT::Sandbox::User=root {nova,neutron,glance,barbican}-common)
	for deb in "$tmp"/*.deb; do dpkg-deb -x "$deb" "$tmp"; done
	for package in nova neutron glance barbican; do
		cp "$tmp/usr/share/$package-common/"*api-paste.ini "$tmp/paste/$package-api-paste.ini"
	done
	mv "$tmp/paste" "$PREPARED/paste" && rm -rf "$tmp"
}

database_version() { dpkg-query -W "${OPENSTACK_PACKAGES[@]}" mariadb-server; }
databases_current() { [[ -d $PREPARED/mariadb && $(<"$PREPARED/mariadb/lab-version") == "$(database_version)" ]]; }

# Runs the schema migrations once and keeps the data folder, which `lab up` copies.
build_databases() (
	say "migrating the databases"
	# shellcheck disable=SC2034  # openstack.sh reads it.
	LAB_DIR=$PREPARED/build LAB_KEYSTONE=separate
	rm -rf "$LAB_DIR" && mkdir -p "$LAB_DIR"/{run,log,data}
	while listening "$DB_PORT"; do DB_PORT=$((DB_PORT + 1)); done
	trap 'halt KILL mariadb' EXIT
	mariadb-install-db --no-defaults "${MARIADB_OPTIONS[@]}" --datadir="$LAB_DIR/data/mariadb" --skip-test-db \
		>"$LAB_DIR/log/mariadb.log" 2>&1 || die "mariadb-install-db failed: see $LAB_DIR/log/mariadb.log"
	{
		echo "CREATE USER lab@'127.0.0.1' IDENTIFIED BY 'lab';"
		for region in "${ALL_REGIONS[@]}"; do
			for db in "${DATABASES[@]}"; do
				echo "CREATE DATABASE ${region}_$db;"
				echo "GRANT ALL ON ${region}_$db.* TO lab@'127.0.0.1';"
			done
		done
	} >"$LAB_DIR/data/init.sql"
	start_mariadb --init-file="$LAB_DIR/data/init.sql"
	use_region east
	configure_region

	manage neutron neutron.db.migration.cli:main upgrade heads &
	neutron=$!
	# The cells' addresses are templates, which Nova fills in from the nova.conf of each region.
	server='{scheme}://{username}:{password}@{hostname}:{port}/{path}'
	manage nova nova.cmd.manage:main api_db sync
	manage nova nova.cmd.manage:main cell_v2 map_cell0 --database_connection "${server}_cell0"
	manage nova nova.cmd.manage:main cell_v2 create_cell --name cell1 --database_connection "$server" \
		--transport-url "$server"
	manage nova nova.cmd.manage:main db sync
	manage keystone keystone.cmd.manage:main db_sync
	manage placement placement.cmd.manage:main db sync
	manage glance glance.cmd.manage:main db sync
	manage octavia octavia.db.migration.cli:main upgrade head
	manage barbican barbican.cmd.barbican_manage:main db upgrade
	wait "$neutron"
	for db in "${DATABASES[@]}"; do
		mariadb-dump --no-defaults -h127.0.0.1 -P"$DB_PORT" -ulab -plab "east_$db" | sql "west_$db"
	done

	halt TERM mariadb
	database_version >"$LAB_DIR/data/mariadb/lab-version"
	chmod -R a+rX "$LAB_DIR/data/mariadb"
	rm -rf "$PREPARED/mariadb" && mv "$LAB_DIR/data/mariadb" "$PREPARED/mariadb" && rm -rf "$LAB_DIR"
)

cmd_install() {
	install_packages
	unpack_pipelines
	databases_current || { build_databases & wait $!; }
}
