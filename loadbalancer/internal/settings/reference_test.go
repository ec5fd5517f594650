package settings

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the table in docs/annotations.md")

func TestReferencePageIsCurrent(t *testing.T) {
	const file, header = "../../../docs/annotations.md", "| Annotation | Value | Notes | Meaning |\n| --- | --- | --- | --- |\n"
	page, err := os.ReadFile(file)
	require.NoError(t, err)
	prose, _, ok := strings.Cut(string(page), header)
	require.True(t, ok, "the page must end in the table")

	var want strings.Builder
	want.WriteString(prose + header)
	for _, a := range table(&Settings{}) {
		var notes []string
		for _, note := range []struct {
			trait
			text string
		}{{regionBound, "bound"}, {guardsAccess, "guards"}, {wholeService, "no suffix"}, {writtenByUs, "written"}} {
			if a.is(note.trait) {
				notes = append(notes, note.text)
			}
		}
		fmt.Fprintf(&want, "| `%s` | %s | %s | %s |\n", strings.TrimPrefix(a.key, Prefix), a.value.allowed, strings.Join(notes, ", "), a.doc)
	}
	if *update {
		require.NoError(t, os.WriteFile(file, []byte(want.String()), 0o600))
		return
	}
	require.Equal(t, want.String(), string(page), "run: go test ./loadbalancer/internal/settings -run ReferencePage -update")
}
