# shellcheck shell=bash
# The network between the sites, and the failures of a site.
#
# Each server has a second interface, "wan", on a bridge of its site. The namespace REGION routes between that bridge and the
# namespace "control". Neutron knows nothing of this network, so security groups do not apply to it.
#
#            private network   Pods           bridge
#   east     10.10.0.0/22      10.11.0.0/16   100.65.0.0/16
#   west     10.20.0.0/22      10.21.0.0/16   100.66.0.0/16
CONTROL=100.64.0.1

site_number() { echo $((($(first_port "$1") - LAB_PORT_BASE) / 20)); }
site_router() { echo "100.$((64 + $(site_number "$1"))).255.1"; }
# site_range REGION: its private network and its Pods.
site_range() { echo "10.$(site_number "$1")0.0.0/15"; }
pod_prefix() { echo "10.$(site_number "$1")1"; }

start_control() {
	add_namespace control
	inside control sysctl -qw net.ipv4.ip_forward=1
	inside control ip address replace "$CONTROL/32" dev lo
}

# relay NAME BIND SERVER: passes TCP connections between the machine's loopback and a namespace. Both are in haproxy's words.
relay() {
	printf '%s\n' global "maxconn 400" "nbthread 1" "listen relay" "timeout connect 10s" "timeout client 1h" "timeout server 1h" \
		"bind $2" "server only $3" >"$LAB_DIR/run/$1.cfg"
	spawn "$1" - haproxy -db -f "$LAB_DIR/run/$1.cfg"
}

start_link() {
	local router hub other beyond=("100.64.0.0/14" "$(pod_prefix "$REGION").0.0/16")
	router=$(site_router "$REGION")
	hub=${router%.1}.2
	inside "$REGION" sysctl -qw net.ipv4.ip_forward=1 net.ipv4.conf.{all,default}.send_redirects=0
	inside "$REGION" ip link add site up address "02:00:00:00:00:0$(site_number "$REGION")" type bridge
	inside "$REGION" ip address add "$router/16" dev site
	cable "$REGION" control control "$REGION"
	inside "$REGION" ip link set control master site
	inside "$REGION" ip route add default via "$hub"
	# Without this, a packet for a server that does not exist would go back and forth.
	inside "$REGION" ip route add blackhole "$(site_range "$REGION")"
	inside control ip address add "$hub/16" dev "$REGION"
	inside control ip route add "$(site_range "$REGION")" via "$router"
	relay "$REGION-relay" "$router:$KEYSTONE_PORT-$BARBICAN_PORT namespace $REGION" 127.0.0.1

	for other in "${ALL_REGIONS[@]}"; do [[ $other == "$REGION" ]] || beyond+=("$(site_range "$other")"); done
	spawn "$REGION-guests" - LAB="$SRC/sh/main.sh" LAB_DIR="$LAB_DIR" LAB_HOME="$LAB_HOME" REGION="$REGION" FOLDER="$DIR/ovn" DB_PORT="$DB_PORT" \
		ROUTER="$router/16" PRIVATE="$(site_range "$REGION")" BEYOND_LINK="${beyond[*]}" /usr/bin/python3 -BIu "$SRC/py/guests.py"
}

# drop NAMESPACE TABLE MATCH: silently drops the IP packets of the interfaces that match, in both directions.
drop() {
	inside "$1" nft "table inet $2 {
		chain incoming { type filter hook prerouting priority raw; iifname $3 drop; }
		chain outgoing { type filter hook postrouting priority raw; oifname $3 drop; }
	}"
}

undrop() { inside "$1" nft "add table inet $2; delete table inet $2"; }

cmd_cut() {
	[[ $# == 2 && $2 == @(uplink|link) ]] || die "name a region, and uplink or link"
	use_ready_region "$1"
	if [[ $2 == uplink ]]; then drop outside "$REGION" "$REGION"; else drop control "$REGION" "$REGION"; fi
}

kill_server() {
	drop "$1" dead '!= lo'
	! is_node "$1" || halt KILL "$(node_process "$1")"
}

revive_server() {
	undrop "$1" dead
	! is_node "$1" || boot_node "$1"
}

cmd_kill() {
	local where
	(($# == 1 || $# == 2)) || die "name a region, or a region and a server"
	use_ready_region "$1"
	if (($# == 2)); then
		where=$(place "$@")
		kill_server "$where"
		return
	fi
	cmd_cut "$REGION" link
	cmd_cut "$REGION" uplink
	cmd_freeze "$REGION"
	for where in $(nodes_of "$REGION"); do kill_server "$where"; done
}

cmd_revive() {
	local where
	(($# == 1 || $# == 2)) || die "name a region, or a region and a server"
	use_ready_region "$1"
	if (($# == 2)); then
		where=$(place "$@")
		revive_server "$where"
		return
	fi
	cmd_start "$REGION"
	undrop outside "$REGION"
	undrop control "$REGION"
	for where in $(nodes_of "$REGION"); do revive_server "$where"; done
}
