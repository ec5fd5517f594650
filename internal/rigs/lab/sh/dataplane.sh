# shellcheck shell=bash
# OVN, and the network namespaces in which packets pass. None has an interface or a route to the machine's own network:
#   outside        the Internet: the gateway of each region's external network, and the clients
#   control        Kubernetes' control plane, and the hub of the links to the sites (see sites.sh)
#   REGION         OVN's databases and northd, the switch between the hosts, and the site's end of its link
#   REGION-hostN   Open vSwitch and ovn-controller of one Nova host
#   REGION-ID      one server, made by py/guests.py
# Neutron and Octavia reach OVN through unix sockets.

CLIENTS=(198.18.0.1 198.18.0.2)
UNDERLAY=198.19.0
GATEWAY=('external_ids:ovn-bridge-mappings="public:br-ex"' external_ids:ovn-cms-options=enable-chassis-as-gw)

inside() { ip netns exec "$@"; }

add_namespace() {
	[[ ! -e /run/netns/$1 ]] || return 0
	ip netns add "$1"
	inside "$1" ip link set lo up
}

# cable NAMESPACE INTERFACE NAMESPACE INTERFACE
cable() {
	ip -n "$1" link add "$2" type veth peer name "$4" netns "$3"
	while (($#)); do
		# The userspace switch forwards frames as they are, so their checksums must be complete.
		inside "$1" ethtool -K "$2" tx off >/dev/null
		inside "$1" ip link set "$2" up
		shift 2
	done
}

start_outside() {
	local client
	add_namespace outside
	inside outside sysctl -qw net.ipv4.ip_forward=1
	for client in "${CLIENTS[@]}"; do inside outside ip address replace "$client/32" dev lo; done
}

# switching NAME NAMESPACE FOLDER COMMAND...: a daemon of OVN or Open vSwitch, with its sockets in FOLDER.
switching() {
	spawn "$1" - {OVS,OVN}_RUNDIR="$3" OVS_SYSCONFDIR="$3" ip netns exec "$2" "${@:4}" -vsyslog:off
}

# database NAME NAMESPACE FOLDER FILE SCHEMA
database() {
	ovsdb-tool create "$3/$4.db" "$5"
	switching "$1" "$2" "$3" ovsdb-server "$3/$4.db" --remote="punix:$3/$4.sock"
	await "$1" test -S "$3/$4.sock"
}

start_host() {
	local host=$REGION-host$1 dir=$DIR/ovn/host$1 address=$UNDERLAY.$1
	local vsctl=(ovs-vsctl --timeout=120 --db="unix:$dir/db.sock")
	mkdir -p "$dir"
	add_namespace "$host"
	cable "$host" underlay "$REGION" "host$1"
	inside "$REGION" ip link set "host$1" master underlay
	database "$host-ovsdb" "$host" "$dir" db "/usr/share/openvswitch/vswitch.ovsschema"
	"${vsctl[@]}" --no-wait init -- set Open_vSwitch . external_ids:{system-id,hostname}="$host" \
		external_ids:{ovn-remote="unix:$DIR/ovn/sb.sock",ovn-encap-type=geneve,ovn-encap-ip="$address"} \
		external_ids:ovn-bridge-datapath-type=netdev other_config:{n-handler-threads,n-revalidator-threads}=1
	switching "$host-vswitchd" "$host" "$dir" ovs-vswitchd "unix:$dir/db.sock" --pidfile
	# The userspace switch does Geneve itself, and sends it from the bridge that has the address.
	"${vsctl[@]}" add-br br-phy -- set Bridge br-phy datapath_type=netdev -- add-port br-phy underlay \
		-- add-br br-int -- set Bridge br-int datapath_type=netdev fail_mode=secure
	# The kernel sees this port's frames too, and must not answer them.
	inside "$host" ip link set underlay arp off
	inside "$host" sysctl -qw net.ipv4.conf.underlay.rp_filter=1
	inside "$host" ip address add "$address/24" dev br-phy
	inside "$host" ip link set br-phy up
	if [[ $1 == 1 ]]; then
		cable "$host" public outside "$REGION"
		inside outside ip address add "$(cloud external_gateway)" dev "$REGION"
		"${vsctl[@]}" add-br br-ex -- set Bridge br-ex datapath_type=netdev -- add-port br-ex public \
			-- set Open_vSwitch . "${GATEWAY[@]}"
	fi
	switching "$host-controller" "$host" "$dir" ovn-controller "unix:$dir/db.sock"
}

start_ovn() {
	local n dir=$DIR/ovn
	mkdir -p "$dir"
	add_namespace "$REGION"
	inside "$REGION" ip link add underlay up type bridge
	for n in nb sb; do database "$REGION-ovn-$n" "$REGION" "$dir" "$n" "/usr/share/ovn/ovn-$n.ovsschema"; done
	switching "$REGION-ovn-northd" "$REGION" "$dir" ovn-northd --ovnnb-db="unix:$dir/nb.sock" --ovnsb-db="unix:$dir/sb.sock"
	for n in 1 2 3; do start_host "$n"; done
}

cmd_monitors() {
	[[ $# == 1 ]] || die "name a region"
	use_ready_region "$1"
	ovn-sbctl --db="unix:$DIR/ovn/sb.sock" --format=csv --no-headings --columns=status list Service_Monitor
}

require_plain_names() {
	local name
	for name; do [[ $name == +([A-Za-z0-9_.-]) ]] || die "'$name' is not a plain name"; done
}

# place REGION SERVER: prints the namespace of a server, given by name or ID, once it is plugged in.
place() {
	local id
	require_plain_names "$2"
	use_ready_region "$1"
	id=$(sql -N "${REGION}_nova" -e "SELECT uuid FROM instances WHERE deleted = 0 AND '$2' IN (uuid, display_name)")
	[[ $id == +([0-9a-f-]) ]] || die "$REGION has no server, or several, called '$2'"
	await "$REGION-guests" test -e "$DIR/ovn/guests/$id"
	echo "$REGION-$id"
}

cmd_exec() {
	local where
	if [[ ${1:-} == outside && $# -gt 1 ]]; then
		where=outside && shift
	else
		(($# > 2)) || die "name 'outside', or a region and a server, and then a command"
		where=$(place "$1" "$2") && shift 2 || exit
	fi
	exec env no_proxy='*' ip netns exec "$where" "$@"
}

cmd_serve() {
	local where name=${1:-}-serve-${2:-}
	(($# > 1)) || die "name a region, a server and its ports"
	require_plain_names "$1" "$2"
	forget "$name"
	(($# > 2)) || return 0
	where=$(place "$1" "$2")
	rm -f "$LAB_DIR/log/$name.log"
	spawn "$name" - ip netns exec "$where" "$LAB_DIR/data/bin/echo" "${@:2}"
	await "$name" grep -qs ready "$LAB_DIR/log/$name.log"
}

# cmd_namespace prints the name of the network namespace that `lab exec` would use.
cmd_namespace() {
	(($# == 2)) || die "name a region and a server"
	place "$@"
}
