package regions

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"go.uber.org/multierr"

	"github.com/regionstack/regionstack/config"
)

// baseTransport applies a region's TLS settings to the caller's transport or to our own.
func baseTransport(given http.RoundTripper, settings config.TLS) (http.RoundTripper, error) {
	if given == nil {
		given = &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: 16,
			IdleConnTimeout:     90 * time.Second,
			// A dial and a handshake go on after their request has given up.
			DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			TLSHandshakeTimeout: time.Minute,
			// Without pings, HTTP/2 goes on using a connection that died silently.
			HTTP2: &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
		}
	}
	if settings == (config.TLS{}) {
		return given, nil
	}
	base, ok := given.(*http.Transport)
	if !ok {
		return nil, fmt.Errorf("its TLS settings cannot be applied to an Options.Transport of type %T: pass an *http.Transport, or none", given)
	}
	base = base.Clone()
	if base.TLSClientConfig == nil {
		base.TLSClientConfig = &tls.Config{}
	}
	base.TLSClientConfig.InsecureSkipVerify = settings.Insecure
	return base, multierr.Append(loadRoots(base.TLSClientConfig, settings), loadKeyPair(base.TLSClientConfig, settings))
}

func loadRoots(into *tls.Config, settings config.TLS) error {
	pem, source := []byte(settings.CAPEM), "the CA bundle"
	if len(pem) == 0 {
		if settings.CAFile == "" {
			return nil
		}
		var err error
		if pem, err = os.ReadFile(settings.CAFile); err != nil {
			return fmt.Errorf("[Global] ca-file: %w", err)
		}
		source = "[Global] ca-file " + settings.CAFile
	}
	into.RootCAs = x509.NewCertPool()
	if !into.RootCAs.AppendCertsFromPEM(pem) {
		return fmt.Errorf("%s holds no PEM certificate", source)
	}
	return nil
}

func loadKeyPair(into *tls.Config, settings config.TLS) error {
	if settings.CertFile == "" || settings.KeyFile == "" {
		return nil
	}
	pair, err := tls.LoadX509KeyPair(settings.CertFile, settings.KeyFile)
	if err != nil {
		return fmt.Errorf("[Global] cert-file and key-file: %w", err)
	}
	into.Certificates = []tls.Certificate{pair}
	return nil
}
