package regions

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"

	"github.com/regionstack/regionstack/config"
)

// identity is what regions must have in common to share a login.
type identity struct {
	auth config.Auth
	tls  config.TLS
	// region and extra are set only with Options.Login, which may use them.
	region string
	extra  config.ExtraKeys
}

// identityIn returns the identity that the region has with these settings, which are among those of cfg.
func (r *Region) identityIn(cfg config.Config, settings config.Region) identity {
	who := identity{auth: settings.Auth, tls: settings.TLS}
	if r.opts.Login != nil {
		who.region = r.Name()
		who.extra = cfg.Extra
	}
	return who
}

type fingerprint [sha256.Size]byte

// fingerprint covers the secrets, and what the certificate files hold now.
func (who identity) fingerprint() fingerprint {
	sum := sha256.New()
	// fmt calls no method of an unexported field, so this writes the secrets themselves.
	_, _ = fmt.Fprintf(sum, "%#v", who)
	for _, path := range []string{who.tls.CAFile, who.tls.CertFile, who.tls.KeyFile} {
		content, _ := os.ReadFile(path) // Making the transport reports a file that cannot be read.
		_, _ = fmt.Fprintf(sum, "%q", content)
	}
	return fingerprint(sum.Sum(nil))
}

// fingerprintOf covers all settings. Warnings and unknown keys are none.
func fingerprintOf(cfg config.Config) (fingerprint, error) {
	cfg.Warnings, cfg.UnknownKeys = nil, nil
	data, err := json.Marshal(cfg)
	if err != nil {
		return fingerprint{}, fmt.Errorf("regions: comparing the config: %w", err)
	}
	for _, r := range cfg.Regions {
		login := identity{auth: r.Auth, tls: r.TLS}.fingerprint()
		data = append(data, login[:]...)
	}
	extra := identity{extra: cfg.Extra}.fingerprint()
	data = append(data, extra[:]...)
	return sha256.Sum256(data), nil
}
