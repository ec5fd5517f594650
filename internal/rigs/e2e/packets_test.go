//go:build e2e && linux

package e2e_test

import (
	"net"
	"strconv"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/keymanager/v1/containers"
	"github.com/gophercloud/gophercloud/v2/openstack/keymanager/v1/secrets"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/regionstack/regionstack/internal/rigs/lab"
)

func httpURL(host string, port int) string {
	return "http://" + net.JoinHostPort(host, strconv.Itoa(port))
}

// withoutKubeProxy gives all ports, which must have the same number, one node port, which kube-proxy leaves to the server itself.
func withoutKubeProxy(nodePort int) change {
	return func(svc *corev1.Service) {
		svc.Labels = map[string]string{"service.kubernetes.io/service-proxy-name": "none"}
		for i := range svc.Spec.Ports {
			svc.Spec.Ports[i].NodePort = int32(nodePort)
		}
	}
}

// awaitAddress returns the first address of the status as soon as there is one.
func (s *service) awaitAddress(t *testing.T) string {
	t.Helper()
	var ingress []corev1.LoadBalancerIngress
	await(t, "an address for "+s.name, func() bool {
		ingress = s.get(t).Status.LoadBalancer.Ingress
		return len(ingress) > 0
	})
	return ingress[0].IP
}

// awaitAnswers waits until 40 requests all succeed, and exactly these servers answer them. It returns one answer.
func awaitAnswers(t *testing.T, client lab.Client, url string, want ...*servers.Server) lab.Answer {
	t.Helper()
	const requests = 40
	type outcome struct {
		Failures int
		Servers  map[string]bool
	}
	wanted := outcome{Servers: map[string]bool{}}
	for _, server := range want {
		wanted.Servers[server.Name] = true
	}
	var answers []lab.Answer
	awaitEqual(t, "the answers of "+url, wanted, func() outcome {
		answers = client.Get(url, requests)
		got := outcome{requests - len(answers), map[string]bool{}}
		for _, answer := range answers {
			got.Servers[answer.Server] = true
		}
		return got
	})
	return answers[0]
}

// storeCertificate puts a new self-signed certificate for an address in Barbican. It returns its container, and the certificate.
func (c *cluster) storeCertificate(t *testing.T, region, address string) (ref string, certificate []byte) {
	t.Helper()
	certificate, key, err := certutil.GenerateSelfSignedCertKey(address, nil, nil)
	require.NoError(t, err)

	barbican, err := openstack.NewKeyManagerV1(c.Provider(t, region), gophercloud.EndpointOpts{Region: region})
	require.NoError(t, err)
	opts := containers.CreateOpts{Type: containers.CertificateContainer, Name: unique("certificate")}
	for name, pem := range map[string][]byte{"certificate": certificate, "private_key": key} {
		secret, err := secrets.Create(t.Context(), barbican, secrets.CreateOpts{Payload: string(pem), PayloadContentType: "text/plain"}).Extract()
		require.NoError(t, err)
		opts.SecretRefs = append(opts.SecretRefs, containers.SecretRef{Name: name, SecretRef: secret.SecretRef})
	}
	container, err := containers.Create(t.Context(), barbican, opts).Extract()
	require.NoError(t, err)
	return container.ContainerRef, certificate
}
