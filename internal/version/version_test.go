package version

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestVersionInABuild(t *testing.T) {
	ours := func(version string) *debug.BuildInfo {
		return &debug.BuildInfo{Main: debug.Module{Path: module, Version: version}}
	}
	imported := func(replacement *debug.Module) *debug.BuildInfo {
		return &debug.BuildInfo{
			Main: debug.Module{Path: "example.com/ccm", Version: "v9.0.0"},
			Deps: []*debug.Module{{Path: "example.com/other", Version: "v8.0.0"}, {Path: module, Version: "v1.2.3", Replace: replacement}},
		}
	}
	for name, c := range map[string]struct {
		info *debug.BuildInfo
		want string
	}{
		"a tag":                {ours("v1.2.3"), "v1.2.3"},
		"a changed checkout":   {ours("v0.0.0-20260102030405-0123456789ab+dirty"), "v0.0.0-20260102030405-0123456789ab+dirty"},
		"no commit":            {ours("(devel)"), "devel"},
		"imported":             {imported(nil), "v1.2.3"},
		"replaced by a fork":   {imported(&debug.Module{Path: "example.com/fork", Version: "v1.2.4"}), "v1.2.4"},
		"replaced by a folder": {imported(&debug.Module{Path: "../regionstack", Version: "(devel)"}), "devel"},
		"no information":       {nil, "devel"},
	} {
		assert.Equal(t, c.want, in(c.info), name)
	}
}
