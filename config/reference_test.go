package config

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// This test is inside the package because the tables of keys are not exported.

var update = flag.Bool("update", false, "rewrite the reference in docs/config.md")

func reference() string {
	var b strings.Builder
	code := func(s string) string {
		if s == "" {
			return ""
		}
		return "`" + s + "`"
	}
	prose := strings.NewReplacer("~", `\~`).Replace
	known := new(draft).schema()
	for _, sec := range known {
		if len(sec.keys) == 0 {
			continue
		}
		fmt.Fprintf(&b, "\n### `[%s]`\n\n", sec.name)
		if sec.name == secClass {
			var names []string
			for _, k := range sec.keys {
				names = append(names, code(k.name))
			}
			fmt.Fprintf(&b, "A class has these keys of `[LoadBalancer]`: %s.\n", strings.Join(names, ", "))
			continue
		}
		b.WriteString("| Key | Default | Meaning |\n|---|---|---|\n")
		for _, k := range sec.keys {
			if k.is(regionBound) {
				k.doc += " Bound to a region."
			}
			if k.is(clusterWide) {
				k.doc += " For the whole cluster."
			}
			fmt.Fprintf(&b, "| `%s` | %s | %s |\n", k.name, code(k.preset), prose(k.doc))
		}
	}
	var asInGlobal, others strings.Builder
	for _, k := range slices.Concat(loginKeys, entryKeys, serviceKeys) {
		if isLoginKey(k.name) {
			k.name = "auth." + k.name
		} else if strings.HasPrefix(k.name, "_") {
			k.name = "SERVICE" + k.name
		}
		if k.doc == "" {
			fmt.Fprintf(&asInGlobal, "| `%s` | `%s` |\n", k.name, k.conf)
		} else {
			fmt.Fprintf(&others, "| `%s` | %s | %s |\n", k.name, code(k.conf), prose(k.doc))
		}
	}
	b.WriteString("\n### An entry of clouds.yaml\n\n| Key | In `[Global]` | Meaning |\n|---|---|---|\n" + others.String())
	fmt.Fprintf(&b, "\n`SERVICE` is one of `%s`.\n", strings.Join(serviceTypes, "`, `"))
	b.WriteString("\nThese keys mean the same as in `[Global]`:\n\n| Key | In `[Global]` |\n|---|---|\n" + asInGlobal.String())
	return b.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	const path, marker = "../docs/config.md", "<!-- The rest is generated: go test ./config -run TestReferenceIsCurrent -update -->\n"
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	manual, generated, found := strings.Cut(string(page), marker)
	require.True(t, found, "the page lacks the line %s", marker)
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(manual+marker+reference()), 0o600))
		return
	}
	require.Equal(t, reference(), generated, marker)
}
