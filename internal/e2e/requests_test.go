//go:build e2e && linux

package e2e_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// request is one that an API has answered.
type request struct {
	Region, API, Method, URL string
}

// writes returns the requests that asked for a change.
func writes(all []request) []request {
	return slices.DeleteFunc(all, func(r request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead })
}

var requestLine = regexp.MustCompile(`"([A-Z]+) (/\S*) HTTP/1\.[01]"`)

// record returns a function that lists the requests that these APIs of both
// regions have logged since. They are everyone's, those of other APIs included.
func (c *cluster) record(t *testing.T, apis ...string) func(*testing.T) []request {
	t.Helper()
	type mark struct {
		region, api, path string
		offset            int64
	}
	var marks []mark
	for _, region := range []string{"east", "west"} {
		for _, api := range apis {
			path := filepath.Join(filepath.Dir(c.Kubeconfig()), "log", region+"-"+api+".log")
			info, err := os.Stat(path)
			require.NoError(t, err)
			marks = append(marks, mark{region, api, path, info.Size()})
		}
	}
	return func(t *testing.T) (requests []request) {
		t.Helper()
		for _, m := range marks {
			data, err := os.ReadFile(m.path)
			require.NoError(t, err)
			for _, match := range requestLine.FindAllSubmatch(data[m.offset:], -1) {
				requests = append(requests, request{m.region, m.api, string(match[1]), string(match[2])})
			}
		}
		return requests
	}
}
