package regions

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Reload and Cache both rest on the fingerprint. The test walks the fields, so that it covers those added later.
func TestFingerprintCoversEveryFieldAndFile(t *testing.T) {
	var who identity
	for _, part := range []any{&who.auth, &who.auth.OIDC, &who.tls} {
		for field, value := range reflect.ValueOf(part).Elem().Fields() {
			if value.Kind() == reflect.Struct {
				require.Equal(t, "OIDC", field.Name, "add the new struct to the parts")
				continue
			}
			path := filepath.Join(t.TempDir(), "file")
			edits := []func(){func() { value.SetString("one") }, func() { value.SetString(path) }}
			if value.Kind() == reflect.Bool {
				edits = []func(){func() { value.SetBool(true) }}
			}
			if strings.HasSuffix(field.Name, "File") {
				edits = append(edits, func() { require.NoError(t, os.WriteFile(path, []byte("new"), 0o600)) })
			}
			for _, edit := range edits {
				before := who.fingerprint()
				require.Equal(t, before, who.fingerprint())
				edit()
				assert.NotEqual(t, before, who.fingerprint(), field.Name)
			}
		}
	}
}
