# shellcheck shell=bash
# What runs on the lab's Internet, beside the clients.

RESOLVER=198.18.0.2
HEALTHCHECK_PORT=8090

# cmd_resolver ZONE SERVER...: a caching resolver that knows of no other zone or server.
cmd_resolver() {
	local conf=$LAB_DIR/run/resolver.conf
	forget resolver
	(($#)) || return 0
	(($# > 1)) || die "name a zone and its servers"
	{
		printf '%s\n' server: "interface: $RESOLVER" "access-control: 0.0.0.0/0 allow" 'username: ""' 'chroot: ""' 'pidfile: ""' \
			"use-syslog: no" "do-ip6: no" 'module-config: "iterator"' 'local-zone: "." refuse' "local-zone: \"$1\" transparent" \
			stub-zone: "name: \"$1\""
		printf 'stub-addr: %s\n' "${@:2}"
	} >"$conf"
	rm -f "$LAB_DIR/log/resolver.log"
	spawn resolver - ip netns exec outside unbound -d -c "$conf"
	await resolver grep -qs "start of service" "$LAB_DIR/log/resolver.log"
}

# cmd_healthcheck REGION=ADDRESS:PORT...: examples/healthcheck. Nodes reach it at the control plane's address, and so without an uplink.
cmd_healthcheck() {
	forget healthcheck healthcheck-relay
	(($#)) || return 0
	spawn healthcheck - ip netns exec outside "$LAB_DIR/data/bin/healthcheck" -listen "$RESOLVER:$HEALTHCHECK_PORT" "$@"
	relay healthcheck-relay "$CONTROL:$HEALTHCHECK_PORT namespace control" "$RESOLVER:$HEALTHCHECK_PORT namespace outside"
}
