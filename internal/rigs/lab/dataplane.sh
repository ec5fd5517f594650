# shellcheck shell=bash
# The part of `lab` that LAB_DATAPLANE=ovn turns on. See README.md.
#
# All of it lies in network namespaces that have no interface or route to the machine's own network:
#   outside        the Internet: the gateway of each region's external network, and the clients
#   REGION         OVN's databases and northd, and the switch between the hosts
#   REGION-hostN   Open vSwitch and ovn-controller of one Nova host
#   REGION-ID      one server, made by py/guests.py
# Neutron and Octavia reach OVN through unix sockets.

# shellcheck disable=SC2034  # read by lab
DATAPLANE_PACKAGES=(iproute2 ethtool libbpf1 libcap-ng0 libnuma1 libunbound8 libxdp1 liblua5.3-0 libopentracing-c-wrapper0
	nftables socat)
# Unpacked and not installed: they would set up system services, and openvswitch-switch upgrades util-linux.
OVN_PACKAGES=(openvswitch-common openvswitch-switch ovn-common ovn-central ovn-host python3-ovn-octavia-provider haproxy)
OVN=$LAB_HOME/ovn
OVN_PATH=$OVN/usr/bin:$OVN/usr/sbin:$OVN/usr/lib/openvswitch-switch:/usr/sbin:/usr/bin:/sbin:/bin
NETNS=lab$(cksum <<<"$LAB_DIR" | cut -d' ' -f1)
CLIENTS=(198.18.0.1 198.18.0.2)
UNDERLAY=198.19.0
GATEWAY=('external_ids:ovn-bridge-mappings="public:br-ex"' external_ids:ovn-cms-options=enable-chassis-as-gw)

has_dataplane() { [[ $LAB_DATAPLANE == ovn ]]; }
inside() { ip netns exec "$NETNS-$1" "${@:2}"; }
namespaces() { ip netns list | awk -v prefix="$NETNS-" 'index($1, prefix) == 1 {print $1}'; }

add_namespace() {
	[[ ! -e /run/netns/$NETNS-$1 ]] || return 0
	ip netns add "$NETNS-$1"
	inside "$1" ip link set lo up
}

# cable NAMESPACE INTERFACE NAMESPACE INTERFACE
cable() {
	ip -n "$NETNS-$1" link add "$2" type veth peer name "$4" netns "$NETNS-$3"
	while (($#)); do
		# The userspace switch forwards frames as they are, so their checksums must be complete.
		inside "$1" ethtool -K "$2" tx off >/dev/null
		inside "$1" ip link set "$2" up
		shift 2
	done
}

remove_namespaces() {
	local name pid
	command -v ip >/dev/null || return 0
	for name in $(namespaces); do
		for pid in $(ip netns pids "$name"); do kill -KILL "$pid" 2>/dev/null || true; done
		ip netns delete "$name"
	done
}

install_ovn() {
	local deb tmp=$OVN.new
	[[ ! -d $OVN ]] || return 0
	say "unpacking OVN"
	rm -rf "$tmp" && mkdir "$tmp"
	(cd "$tmp" && apt-get download -qq -o APT::Sandbox::User=root "${OVN_PACKAGES[@]}")
	for deb in "$tmp"/*.deb; do dpkg-deb -x "$deb" "$tmp" && rm "$deb"; done
	mv "$tmp" "$OVN"
}

start_outside() {
	local client
	((EUID == 0)) || die "LAB_DATAPLANE=ovn needs root"
	[[ -d $OVN ]] || die "run 'LAB_DATAPLANE=ovn lab install' first"
	add_namespace outside
	inside outside sysctl -qw net.ipv4.ip_forward=1
	for client in "${CLIENTS[@]}"; do inside outside ip address replace "$client/32" dev lo; done
}

# switching NAME NAMESPACE FOLDER COMMAND...: a daemon of OVN or Open vSwitch, with its sockets in FOLDER.
switching() {
	spawn "$1" - PATH="$OVN_PATH" {OVS,OVN}_RUNDIR="$3" OVS_SYSCONFDIR="$3" ip netns exec "$NETNS-$2" "${@:4}" -vsyslog:off
}

# database NAME NAMESPACE FOLDER FILE SCHEMA
database() {
	"$OVN/usr/bin/ovsdb-tool" create "$3/$4.db" "$5"
	switching "$1" "$2" "$3" ovsdb-server "$3/$4.db" --remote="punix:$3/$4.sock"
	await "$1" test -S "$3/$4.sock"
}

start_host() {
	local host=$REGION-host$1 dir=$DIR/ovn/host$1 address=$UNDERLAY.$1
	local vsctl=("$OVN/usr/bin/ovs-vsctl" --timeout=120 --db="unix:$dir/db.sock")
	mkdir -p "$dir"
	add_namespace "$host"
	cable "$host" underlay "$REGION" "host$1"
	inside "$REGION" ip link set "host$1" master underlay
	database "$host-ovsdb" "$host" "$dir" db "$OVN/usr/share/openvswitch/vswitch.ovsschema"
	"${vsctl[@]}" --no-wait init -- set Open_vSwitch . external_ids:{system-id,hostname}="$host" \
		external_ids:{ovn-remote="unix:$DIR/ovn/sb.sock",ovn-encap-type=geneve,ovn-encap-ip="$address"} \
		external_ids:ovn-bridge-datapath-type=netdev other_config:{n-handler-threads,n-revalidator-threads}=1
	switching "$host-vswitchd" "$host" "$dir" ovs-vswitchd "unix:$dir/db.sock" --pidfile
	# The userspace switch does Geneve itself, and sends it from the bridge that has the address.
	"${vsctl[@]}" add-br br-phy -- set Bridge br-phy datapath_type=netdev -- add-port br-phy underlay \
		-- add-br br-int -- set Bridge br-int datapath_type=netdev fail_mode=secure
	# Open vSwitch 3.1.0 can abort when a translated connection uses the ports of an earlier one. With this
	# feature, OVN translates all connections.
	"$OVN/usr/bin/ovs-appctl" --target="$dir/ovs-vswitchd.$(<"$dir/ovs-vswitchd.pid").ctl" dpif/set-dp-features br-int ct_zero_snat false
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
	for n in nb sb; do database "$REGION-ovn-$n" "$REGION" "$dir" "$n" "$OVN/usr/share/ovn/ovn-$n.ovsschema"; done
	switching "$REGION-ovn-northd" "$REGION" "$dir" ovn-northd --ovnnb-db="unix:$dir/nb.sock" --ovnsb-db="unix:$dir/sb.sock"
	for n in 1 2 3; do start_host "$n"; done
	# OVN 23.03 reports these under other_config, and Neutron 21.0 looks only here.
	"$OVN/usr/bin/ovn-sbctl" --timeout=120 --db="unix:$dir/sb.sock" wait-until Chassis "$REGION-host1" \
		-- set Chassis "$REGION-host1" "${GATEWAY[@]}"
	spawn "$REGION-guests" - PATH="$OVN_PATH" /usr/bin/python3 -BIu "$SRC/py/guests.py" "$NETNS-$REGION" "$dir"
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
	has_dataplane || die "this lab has no data plane"
	if [[ ${1:-} == outside && $# -gt 1 ]]; then
		where=outside && shift
	else
		(($# > 2)) || die "name 'outside', or a region and a server, and then a command"
		where=$(place "$1" "$2") && shift 2 || exit
	fi
	exec env no_proxy='*' ip netns exec "$NETNS-$where" "$@"
}

# forget NAME...: ends processes that belong to one server, so that `lab status` does not miss them.
forget() {
	local name
	halt KILL "$@"
	for name; do rm -f "$LAB_DIR/run/$name.pid"; done
}

cmd_serve() {
	local where name=${1:-}-serve-${2:-}
	has_dataplane || die "this lab has no data plane"
	(($# > 1)) || die "name a region, a server and its ports"
	require_plain_names "$1" "$2"
	forget "$name"
	(($# > 2)) || return 0
	where=$(place "$1" "$2")
	rm -f "$LAB_DIR/log/$name.log"
	spawn "$name" - ip netns exec "$NETNS-$where" /usr/bin/python3 -BIu "$SRC/py/echo.py" "${@:2}"
	await "$name" grep -qs ready "$LAB_DIR/log/$name.log"
}

# A server has no route to the API server. Two relays, joined by a unix socket, bring its port to the server's loopback.
cmd_kube_proxy() {
	local where name=${1:-}-kube-proxy-${2:-} socket=$LAB_DIR/run/kube.sock
	has_dataplane || die "this lab has no data plane"
	(($# > 1)) || die "name a region, a server and its Node"
	require_plain_names "$@"
	forget "$name" "$name-relay"
	(($# > 2)) || return 0
	running kube-apiserver || die "run 'lab kube-up' first"
	where=$(place "$1" "$2")
	spawn socket-to-kube - socat "UNIX-LISTEN:$socket,fork,unlink-early" "TCP:127.0.0.1:$KUBE_PORT"
	spawn "$name-relay" - ip netns exec "$NETNS-$where" \
		socat "TCP-LISTEN:$KUBE_PORT,bind=127.0.0.1,fork,reuseaddr" "UNIX-CONNECT:$socket"
	# The zeros keep kube-proxy from setting limits of conntrack, which belong to the whole machine.
	spawn "$name" - ip netns exec "$NETNS-$where" "$LAB_HOME/kube/bin/kube-proxy" --proxy-mode=nftables \
		--kubeconfig="$LAB_DIR/kubeconfig" --hostname-override="$3" --oom-score-adj=0 --conntrack-max-per-core=0 \
		--conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0
	await "$name" inside "$where" curl -sf -o /dev/null --noproxy '*' --max-time 5 http://127.0.0.1:10256/healthz
}
