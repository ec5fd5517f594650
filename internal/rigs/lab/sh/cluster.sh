# shellcheck shell=bash
# Real Nodes, their images, and the chart. A Node's state is in NODES, in a folder that is named after its server's namespace.

NODES=$LAB_DIR/data/nodes
IMAGES=$LAB_DIR/data/images
FIRST_NODES=({east,west}-{1,2})

is_node() { [[ -d $NODES/$1 ]]; }
node_process() { echo "node-$(<"$NODES/$1/name")"; }

# nodes_of REGION: prints the namespaces of the Nodes whose servers still exist.
nodes_of() {
	local dir
	for dir in "$NODES/$1"-*; do [[ ! -e /run/netns/${dir##*/} ]] || echo "${dir##*/}"; done
}

# ---- images

buildah() { command buildah --root "$IMAGES/storage" --runroot /run/buildah --storage-driver vfs "$@"; }

# build_image NAME FLAG...: its files come from the folder IMAGES/files.
build_image() {
	buildah build --quiet --isolation chroot --pull-never --identity-label=false --tag "docker-archive:$IMAGES/$1.tar:localhost/$1:lab" \
		"${@:2}" "$IMAGES/files" >/dev/null
}

# The controller's image is the last stage of its Dockerfile. `lab` has done the work of the first, which needs a registry.
build_images() {
	rm -rf "$IMAGES"
	mkdir -p "$IMAGES"/files/{out,etc/ssl/certs}
	cp "$LAB_DIR"/data/bin/* "$LAB_HOME/coredns/bin/coredns" "$IMAGES/files/out/"
	cp /etc/ssl/certs/ca-certificates.crt "$IMAGES/files/etc/ssl/certs/"
	build_image regionstack-ccm --file /src/examples/ccm/Dockerfile --build-context build="$IMAGES/files"
	build_image echo --file "$SRC/echo/Dockerfile"
	build_image coredns --file "$SRC/etc/coredns.Dockerfile"
	rm -rf "$IMAGES"/{storage,files}
}

# ---- Nodes

boot_node() {
	spawn "$(node_process "$1")" - STATE="$NODES/$1" IMAGES="$IMAGES" KUBECONFIG="$KUBE/kubeconfig" ip netns exec "$1" "$SRC/sh/node"
}

# The regions' catalogs name the machine's loopback. On a Node those ports lead to each site's relay, over the link.
# shellcheck disable=SC2153  # use_region sets REGION.
route_node() {
	local region port rules=""
	for region in "${ALL_REGIONS[@]}"; do
		port=$(first_port "$region")
		rules+="ip daddr 127.0.0.1 tcp dport $port-$((port + ${#APIS[@]} - 1)) dnat to $(site_router "$region"); "
	done
	inside "$1" sysctl -qw net.ipv4.conf.wan.route_localnet=1
	inside "$1" nft "table ip lab {
		chain apis { type nat hook output priority -100; $rules }
		chain sources {
			type nat hook postrouting priority srcnat;
			oifname wan ip saddr != $2 masquerade
			oifname eth0 ip saddr $2 masquerade
		}
	}"
	inside "$REGION" ip route replace "$2" via "$(address_of "$1" wan)"
}

# address_of NAMESPACE INTERFACE: prints one address for each family, with commas.
address_of() { ip -n "$1" -json address show "$2" | jq -r '[.[0].addr_info[] | select(.scope == "global").local] | join(",")'; }

cmd_join() {
	local where dir
	(($# == 2)) || die "name a region and a server"
	running kube-scheduler || die "run 'lab cluster' first"
	use_ready_region "$1"
	where=$(place "$@")
	dir=$NODES/$where
	if ! is_node "$where"; then
		mkdir -p "$dir"
		echo "${where#*-}" >"$dir/uuid"
		sql -N "${REGION}_nova" -e "SELECT display_name FROM instances WHERE uuid = '$(<"$dir/uuid")'" >"$dir/name"
		address_of "$where" eth0 >"$dir/address"
		echo "$(pod_prefix "$REGION").$(find "$NODES" -maxdepth 1 -name "$REGION-*" | wc -l).0/24" >"$dir/pods"
		route_node "$where" "$(<"$dir/pods")"
	fi
	boot_node "$where"
}

remove_nodes() {
	local dir region
	[[ -d $NODES ]] || return 0
	for dir in "$NODES"/*; do [[ ! -d $dir ]] || forget "$(node_process "${dir##*/}")"; done
	for region in "${ALL_REGIONS[@]}"; do (use_region "$region" && cloud delete_nodes); done
	rm -rf "$NODES"
}

# ---- the cluster

write_cloud_conf() {
	local region
	for region in "${ALL_REGIONS[@]}"; do (use_region "$region" && cloud print_login); done >"$LAB_DIR/cloud.conf"
}

# The first Node of each site counts as the control plane, so that the chart has a Pod in each.
# East's has the label as RKE2 and k3s set it, and west's as kubeadm does.
label_control_plane() {
	kube label --overwrite node east-1 node-role.kubernetes.io/control-plane=true &>/dev/null &&
		kube label --overwrite node west-1 node-role.kubernetes.io/control-plane= &>/dev/null
}

cmd_cluster_up() {
	local region node jobs=()
	running kube-scheduler || cmd_kube_down # Tests may have left Nodes there that no kubelet stands behind.
	mkdir -p "$NODES"
	for region in "${ALL_REGIONS[@]}"; do
		(use_region "$region" && cloud create_nodes) &
		jobs+=($!)
	done
	cmd_kube_up
	start_controllers
	running "node-${FIRST_NODES[0]}" || build_images
	join_jobs "${jobs[@]}"
	for node in "${FIRST_NODES[@]}"; do cmd_join "${node%-*}" "$node"; done
	await "node-${FIRST_NODES[0]}" label_control_plane

	write_cloud_conf
	helm upgrade --install ccm /src/examples/ccm/chart --kubeconfig="$LAB_DIR/kubeconfig" --namespace=kube-system --wait --timeout=5m \
		--set-file cloudConfigContents="$LAB_DIR/cloud.conf" --set image.repository=localhost/regionstack-ccm,image.tag=lab,image.pullPolicy=Never >/dev/null
	kube wait --for=jsonpath='{.spec.providerID}' --timeout=5m nodes "${FIRST_NODES[@]}" >/dev/null
	say "the chart has initialised four Nodes ($SECONDS s)"
}

cmd_deploy() {
	kube apply --filename="$SRC/web.yaml" >/dev/null
	kube rollout status --timeout=5m deployment/web >/dev/null
	kube wait --for=condition=LoadBalancerSynced --timeout=10m service/web >/dev/null
	say "the Service web answers at $(kube get service web -o jsonpath='{.status.loadBalancer.ingress[*].ip}')"
}
