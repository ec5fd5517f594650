# shellcheck shell=bash
# Kubernetes' control plane, in the namespace "control".

KUBE=$LAB_DIR/data/kube

# kubeconfig HOST: prints the admin's.
kubeconfig() {
	cat <<EOF
apiVersion: v1
kind: Config
current-context: lab
clusters:
- name: lab
  cluster:
    server: https://$1:$KUBE_PORT
    certificate-authority-data: $(base64 -w0 "$KUBE/tls.crt")
users:
- name: admin
  user:
    token: "$(cut -d, -f1 "$KUBE/tokens.csv")"
contexts:
- name: lab
  context: {cluster: lab, user: admin}
EOF
}

kube() { kubectl --kubeconfig="$LAB_DIR/kubeconfig" "$@"; }
kube_is_ready() { kube get --raw=/readyz --request-timeout=5s &>/dev/null; }

cmd_kube_up() {
	local etcd=http://127.0.0.1:2379
	start_control
	if [[ ! -f $KUBE/tokens.csv ]]; then
		mkdir -p "$KUBE"
		openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=kube-apiserver \
			-addext "subjectAltName=IP:127.0.0.1,IP:$CONTROL,IP:10.96.0.1" -keyout "$KUBE/tls.key" -out "$KUBE/tls.crt" 2>/dev/null
		openssl genrsa -out "$KUBE/accounts.key" 2048 2>/dev/null
		echo "$(openssl rand -hex 16),admin,admin,system:masters" >"$KUBE/tokens.csv"
	fi
	kubeconfig 127.0.0.1 >"$LAB_DIR/kubeconfig"
	kubeconfig "$CONTROL" >"$KUBE/kubeconfig"
	spawn kube-etcd - ip netns exec control etcd --data-dir "$KUBE/etcd" --listen-client-urls $etcd --advertise-client-urls $etcd \
		--listen-peer-urls http://127.0.0.1:2380 --unsafe-no-fsync
	spawn kube-apiserver - ip netns exec control kube-apiserver --etcd-servers=$etcd \
		--bind-address="$CONTROL" --advertise-address="$CONTROL" --secure-port="$KUBE_PORT" \
		--tls-cert-file="$KUBE/tls.crt" --tls-private-key-file="$KUBE/tls.key" --token-auth-file="$KUBE/tokens.csv" \
		--client-ca-file="$KUBE/tls.crt" --requestheader-client-ca-file="$KUBE/tls.crt" --requestheader-allowed-names=nobody \
		--authorization-mode=RBAC --service-cluster-ip-range=10.96.0.0/16,fd96::/112 --kubelet-preferred-address-types=InternalIP \
		--service-account-issuer=https://kubernetes.default.svc --service-account-key-file="$KUBE/accounts.key" \
		--service-account-signing-key-file="$KUBE/accounts.key"
	relay kube-relay "127.0.0.1:$KUBE_PORT" "$CONTROL:$KUBE_PORT namespace control"
	await kube-apiserver kube_is_ready
	say "the API server is up ($SECONDS s): $LAB_DIR/kubeconfig"
}

# A controller exits when it loses its Lease. A kubelet would start it again, and here a loop does.
start_controller() {
	# shellcheck disable=SC2016  # The loop's own shell expands it.
	spawn "$1" - ip netns exec control sh -c 'trap : HUP; while :; do "$@"; sleep 1; done' - \
		"$1" --kubeconfig="$KUBE/kubeconfig" --leader-elect --secure-port=0 "${@:2}"
}

start_controllers() {
	start_controller kube-scheduler
	start_controller kube-controller-manager --cloud-provider=external --root-ca-file="$KUBE/tls.crt" \
		--service-account-private-key-file="$KUBE/accounts.key" --flex-volume-plugin-dir=/run/volume-plugins
}

cmd_kube_down() {
	remove_nodes
	forget kube-{apiserver,etcd,relay,scheduler,controller-manager}
	rm -rf "$KUBE" "$LAB_DIR/kubeconfig"
}
