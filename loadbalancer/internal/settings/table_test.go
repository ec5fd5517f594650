package settings

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
)

// The tests in this file hold for every row of the table. Most of them check a
// step of "Adding an annotation" in CONTRIBUTING.md.

// matchesIn returns the first group of each match of a pattern in a file.
func matchesIn(t *testing.T, file, pattern string) (all []string) {
	t.Helper()
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(content), -1) {
		all = append(all, match[1])
	}
	require.NotEmpty(t, all, "nothing in %s matches %s", file, pattern)
	return all
}

func TestEachKeyHasOneRow(t *testing.T) {
	constants := matchesIn(t, "keys.go", `(?m)^(?:\t|const )(Key\w+) +=`)
	rows := matchesIn(t, "table.go", `[{(]\s*(Key\w+),`)
	for _, name := range constants {
		require.True(t, slices.Contains(rows, name), "add a row for %s to table.go", name)
	}
	keys := map[string]bool{}
	for _, a := range table(&Settings{}) {
		assert.False(t, keys[a.key], "%s has two rows in table.go: give each row its own key", a.key)
		keys[a.key] = true
	}
	assert.Equal(t, len(constants), len(keys), "a row of table.go has no constant: declare its key in keys.go")
}

func TestEachRowSetsAField(t *testing.T) {
	withoutField := []string{KeyRegion, KeyAdopt, KeyID, KeyAddress, KeyPlacedIn, KeyResync}
	for i, a := range table(&Settings{}) {
		// A choice is described by its values, each in backquotes.
		samples := append(strings.Split(a.value.allowed, "`"), "1", "192.0.2.1", "192.0.2.0/24")
		var s Settings
		for _, sample := range samples {
			if reflect.ValueOf(s).IsZero() {
				table(&s)[i].value.set(sample)
			}
		}
		assert.Equal(t, slices.Contains(withoutField, a.key), reflect.ValueOf(s).IsZero(),
			"%s: add a field to Settings, and point the row at it. If the row has one, add a valid value to samples. "+
				"If another package reads the annotation itself, add the key to withoutField", a.key)
	}
}

func TestWhatWeWriteIsInTheGoldenFile(t *testing.T) {
	stored := matchesIn(t, "../../../testdata/stored.golden", `(?m)^(\S+/[\w-]+): `)
	for _, a := range table(&Settings{}) {
		// The user of that file's Service has set region. The value of resync is never read.
		if a.key == KeyRegion || a.key == KeyResync {
			continue
		}
		if a.is(writtenByUs) {
			assert.True(t, slices.Contains(stored, a.key), "we write %s: add its line to testdata/stored.golden", a.key)
		} else {
			assert.False(t, slices.Contains(stored, a.key), "testdata/stored.golden has %s: give its row the trait writtenByUs", a.key)
		}
	}
}

// Templates often leave a value empty.
func TestAnEmptyValueGivesTheDefault(t *testing.T) {
	read := func(annotations map[string]string, isHome bool) Settings {
		svc := &corev1.Service{}
		svc.Annotations = annotations
		var found findings.Findings
		s := Parse(svc, []string{"east"}, &found).For(Region{Name: "east", IsHome: isHome}, &found)
		assert.Zero(t, found, "%q", annotations)
		// These only say how the settings came about.
		s.set, s.fromManifest = nil, nil
		s.annotatedNetworks = Settings{}.annotatedNetworks
		return s
	}
	for _, a := range table(&Settings{}) {
		for _, isHome := range []bool{true, false} {
			assert.Equal(t, read(nil, isHome), read(map[string]string{a.key: ""}, isHome), a.key)
			if !a.is(wholeService) {
				assert.Equal(t, read(nil, isHome), read(map[string]string{a.key + ".east": ""}, isHome), a.key)
			}
		}
	}
}

func TestEachNameIsExported(t *testing.T) {
	exported := matchesIn(t, "../../names.go", `= "(.+)"`)
	want := matchesIn(t, "../findings/findings.go", `= "(\w+)"`)
	want = append(want, matchesIn(t, "../conditions/conditions.go", `= "(LoadBalancer.+)"`)...)
	for _, a := range table(&Settings{}) {
		if a.key != KeySourceRanges { // That one is Kubernetes' own.
			want = append(want, a.key)
		}
	}
	assert.ElementsMatch(t, want, exported, "loadbalancer/names.go needs a constant for each annotation, condition and event reason")
}
