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
	// User is empty if the API does not log it, as Octavia does not.
	User string
}

// by drops the requests that are known to be another user's, such as those that Octavia makes when a balancer changes.
func by(user string, all []request) []request {
	return slices.DeleteFunc(all, func(r request) bool { return r.User != "" && r.User != user })
}

// writes returns the requests that asked for a change.
func writes(all []request) []request {
	return slices.DeleteFunc(all, func(r request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead })
}

var requestLine = regexp.MustCompile(`(?:req-\S+ ([0-9a-f]{32}) .*)?"([A-Z]+) (/\S*) HTTP/1\.[01]"`)

// tail returns a function that gives what an API has logged since.
func (c *cluster) tail(t *testing.T, region, api string) func(*testing.T) string {
	t.Helper()
	path := filepath.Join(filepath.Dir(c.Kubeconfig()), "log", region+"-"+api+".log")
	info, err := os.Stat(path)
	require.NoError(t, err)
	return func(t *testing.T) string {
		t.Helper()
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(data[info.Size():])
	}
}

// record returns a function that lists the requests that these APIs of both
// regions have logged since. They are everyone's, those of other APIs included.
func (c *cluster) record(t *testing.T, apis ...string) func(*testing.T) []request {
	t.Helper()
	type source struct {
		region, api string
		read        func(*testing.T) string
	}
	var sources []source
	for _, region := range []string{"east", "west"} {
		for _, api := range apis {
			sources = append(sources, source{region, api, c.tail(t, region, api)})
		}
	}
	return func(t *testing.T) (requests []request) {
		t.Helper()
		for _, s := range sources {
			for _, match := range requestLine.FindAllStringSubmatch(s.read(t), -1) {
				requests = append(requests, request{s.region, s.api, match[2], match[3], match[1]})
			}
		}
		return requests
	}
}
