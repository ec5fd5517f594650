// Package version finds the library's own version in Go's build information.
package version

import (
	"runtime/debug"
	"sync"
)

const (
	module = "github.com/regionstack/regionstack"
	// unknown is for a build from a folder of which Go knows no commit.
	unknown = "devel"
)

// String returns a tag such as v1.2.3, a pseudo-version that names a commit, or "devel".
var String = sync.OnceValue(func() string {
	info, _ := debug.ReadBuildInfo()
	return in(info)
})

// in finds the version in a program, which may be one of ours or one that imports us.
func in(info *debug.BuildInfo) string {
	if info == nil {
		return unknown
	}
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if m.Path != module {
			continue
		}
		if m.Replace != nil {
			m = m.Replace
		}
		if m.Version != "" && m.Version != "(devel)" {
			return m.Version
		}
	}
	return unknown
}
