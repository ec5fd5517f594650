package regions

import (
	"crypto/sha256"
	"encoding/json"
	"os"

	"github.com/regionstack/regionstack/config"
)

// identity is what regions must have in common to share a login.
type identity struct {
	auth config.Auth
	tls  config.TLS
}

type fingerprint [sha256.Size]byte

// fingerprint covers the secrets, and what the certificate files hold now.
func (who identity) fingerprint() fingerprint {
	a := who.auth
	hidden := [][]byte{[]byte(a.Password), []byte(a.ApplicationCredentialSecret), []byte(a.Token)}
	for _, path := range []string{who.tls.CAFile, who.tls.CertFile, who.tls.KeyFile} {
		content, _ := os.ReadFile(path) // Making the transport reports a file that cannot be read.
		hidden = append(hidden, content)
	}
	return digest([]any{a, who.tls, hidden})
}

func digest(plain any) fingerprint {
	data, _ := json.Marshal(plain) // Settings are plain data.
	return sha256.Sum256(data)
}
