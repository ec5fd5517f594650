package config

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gopkg.in/gcfg.v1"
)

// These tests are inside the package because Parse also refuses files that are
// well formed and cannot work.

// agree checks that scan and gcfg accept the same text and read the same values
// from it, and reports whether they accept it.
func agree(t *testing.T, text string) bool {
	type keys struct{ K []string }
	var want struct{ S map[string]*keys }
	err := gcfg.FatalOnly(gcfg.ReadInto(&want, strings.NewReader(text)))

	var got map[string]*keys
	accepted := true
	for _, s := range scan([]byte(text)) {
		switch {
		case s.fault != "" || s.key != "" && s.section == "":
			accepted = false
		case !strings.EqualFold(s.section, "s"):
		case s.header && got == nil:
			got = map[string]*keys{s.label: {}}
		case s.header && got[s.label] == nil:
			got[s.label] = &keys{}
		case strings.EqualFold(s.key, "k"):
			require.Equal(t, s.value == "" && !s.bare, list{field: &got[s.label].K}.set(s) != nil)
		}
	}
	require.Equal(t, err == nil, accepted, "%q: gcfg says %v", text, err)
	if accepted {
		require.Equal(t, want.S, got, "%q", text)
	}
	return accepted
}

func TestSyntaxAgreesWithGcfg(t *testing.T) {
	starts := []string{"k=", "k = ", " K\t=", "k", "j=", "[s]", `[S "a"]`, `[s "a\"\\"]`, "[t]", "", "#"}
	pieces := []string{
		"a", "b c", "é", " ", "\t", "\r", `"x"`, `" ;# "`, `"\n\t\\\""`, `\"`, "\\\n", "\\\r\n", "#", ";", "=", "'", "$",
		`"`, `\`, "[", "]", "_", "\x00", "\xff",
	}
	random := rand.New(rand.NewPCG(1, 2))
	const files = 20000
	accepted := 0
	for range files {
		var b strings.Builder
		b.WriteString("[s]")
		for range 1 + random.IntN(4) {
			b.WriteString("\n" + starts[random.IntN(len(starts))])
			for range random.IntN(4) {
				b.WriteString(pieces[random.IntN(len(pieces))])
			}
		}
		if agree(t, b.String()) {
			accepted++
		}
	}
	t.Logf("%d of %d files are well formed", accepted, files)
	require.Greater(t, min(accepted, files-accepted), files/10, "both outcomes must be common")
}

func FuzzSyntaxAgreesWithGcfg(f *testing.F) {
	f.Add("; c\n[s]\nk = a\\\n b ; c\r\nk\n[S \"x\\\"\"]\nK=\"a\\n\"b\\\"")
	f.Add("k=1\n[s \"\"]\nk=\"\n\x00")
	f.Fuzz(func(t *testing.T, text string) { agree(t, text) })
}

func TestKeyTable(t *testing.T) {
	for _, sec := range new(draft).schema() {
		var seen []string
		for _, k := range sec.keys {
			require.False(t, slices.Contains(seen, k.name), "%s is declared twice", k.name)
			seen = append(seen, k.name)
			require.NotEmpty(t, k.doc, k.name)
			if k.preset != "" {
				require.NoError(t, k.value.set(statement{value: k.preset}), k.name)
			}
			if sec.name != secGlobal && strings.HasSuffix(k.name, "-id") {
				require.True(t, k.is(regionBound), k.name)
			}
			_, holdsSecret := k.value.(scalar[Secret])
			require.Equal(t, holdsSecret, k.is(secret), k.name)
		}
	}
}
