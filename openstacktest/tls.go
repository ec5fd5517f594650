package openstacktest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

func (w *wire) setUpTLS(demandCertificate bool) error {
	ca, err := issue("openstacktest CA", &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, nil)
	if err != nil {
		return err
	}
	server, err := issue("openstacktest server", &x509.Certificate{
		DNSNames:    []string{"*." + memoryDomain},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AddCert(ca.Leaf)
	w.serverTLS = &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{*server}}
	w.transport.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}
	w.clientSettings.CAPEM = string(certificatePEM(ca))
	if !demandCertificate {
		return nil
	}

	client, err := issue("openstacktest client", &x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}, ca)
	if err != nil {
		return err
	}
	w.serverTLS.ClientAuth, w.serverTLS.ClientCAs = tls.RequireAndVerifyClientCert, roots
	w.transport.TLSClientConfig.Certificates = []tls.Certificate{*client}
	key, err := x509.MarshalPKCS8PrivateKey(client.PrivateKey)
	if err != nil {
		return err
	}
	if w.clientSettings.CertFile, err = w.saveFile("client.crt", certificatePEM(client)); err != nil {
		return err
	}
	w.clientSettings.KeyFile, err = w.saveFile("client.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	return err
}

// saveFile writes a file that lasts until the cloud is closed, unless it is there already.
func (w *wire) saveFile(name string, data []byte) (path string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed.Err() != nil {
		return "", errClosed
	}
	if w.certDir == "" {
		if w.certDir, err = os.MkdirTemp("", "openstacktest-"); err != nil {
			return "", err
		}
	}
	path = filepath.Join(w.certDir, name)
	if _, err := os.Stat(path); err == nil {
		return path, nil // A client may be reading it.
	}
	return path, os.WriteFile(path, data, 0o600)
}

// issue makes a certificate that ca signs, or that signs itself if ca is nil.
func issue(name string, template *x509.Certificate, ca *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.Subject = pkix.Name{CommonName: name}
	// Valid whatever a fake clock says.
	template.NotBefore, template.NotAfter = time.Unix(0, 0), time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

func certificatePEM(c *tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Leaf.Raw})
}
