package openstacktest_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/openstacktest"
)

func (c *client) nova(method, path, body string) answer {
	c.t.Helper()
	a, err := c.do(c.t.Context(), method, c.region.URL(compute)+path, body)
	require.NoError(c.t, err)
	return a
}

func TestTasksEndOnceSeenOrInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := inMemory(t, openstacktest.Options{})
		for range 3 {
			body := fmt.Sprintf(`{"server":{"name":"a","flavorRef":%q,"block_device_mapping_v2":[{}]}}`, c.region.FlavorID("m1.small"))
			require.Equal(t, 202, c.nova("POST", "/servers", body).status)
		}
		states := func() (all []string) {
			for _, s := range c.region.Servers() {
				all = append(all, s.Status+" "+s.TaskState)
			}
			return all
		}
		made := c.region.Servers()
		assert.Contains(t, c.nova("GET", "/servers/"+made[0].ID, "").body, `"status":"BUILD"`)
		c.region.UpdateServer(made[2].ID, func(s *openstacktest.Server) { s.Status, s.Fault = "ERROR", "disk full" })
		assert.Equal(t, []string{"ACTIVE ", "BUILD scheduling", "ERROR "}, states())
		assert.Contains(t, c.nova("GET", "/servers/"+made[2].ID, "").body, `"message":"disk full"`)

		assert.Equal(t, 204, c.nova("DELETE", "/servers/"+made[0].ID, "").status)
		assert.Equal(t, "ACTIVE deleting", states()[0])
		time.Sleep(5 * time.Second)
		assert.Equal(t, []string{"ACTIVE ", "ERROR "}, states())
	})
}

func TestSoftAffinityFollowsTheMembers(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	group := c.region.AddServerGroup(openstacktest.ServerGroup{Name: "a", Policy: "soft-affinity"}).ID
	c.region.AddServer("a", func(s *openstacktest.Server) { s.Group, s.Host = group, "host-2" })
	c.nova("POST", "/servers", fmt.Sprintf(`{"server":{"name":"b","flavorRef":%q,"block_device_mapping_v2":[{}]},"os:scheduler_hints":{"group":%q}}`,
		c.region.FlavorID("m1.small"), group))
	assert.Equal(t, "host-2", c.region.Servers()[1].Host)
}

func TestWrapAddsAnAction(t *testing.T) {
	cloud, c := inMemory(t, openstacktest.Options{})
	id := c.region.AddServer("a").ID
	path := "/servers/" + id + "/action"
	c.region.Wrap(compute, "POST /servers/{id}/action", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if !bytes.Contains(body, []byte("shelve")) {
			next.ServeHTTP(w, r)
			return
		}
		c.region.UpdateServer(r.PathValue("id"), func(s *openstacktest.Server) { s.Status = "SHELVED" })
		w.Header().Set("X-Query", r.URL.RawQuery)
		w.WriteHeader(http.StatusAccepted)
		_, _ = io.Copy(w, r.Body)
	})
	assert.Empty(t, c.nova("POST", path, `{"os-stop":null}`).body)

	cloud.ResetRequests()
	a := c.nova("POST", "/"+c.region.ProjectID()+path+"?a=b", `{"shelve":null}`)
	assert.Equal(t, []any{202, `{"shelve":null}`, "a=b"}, []any{a.status, a.body, a.header.Get("X-Query")})
	assert.Equal(t, "SHELVED", c.region.Servers()[0].Status)
	assert.Equal(t, 202, cloud.Requests()[0].Status)

	c.region.Fail(openstacktest.Fault{Status: 503, Times: 1})
	assert.Equal(t, 503, c.nova("POST", path, `{"shelve":null}`).status)
	c.region.RevokeTokens()
	assert.Equal(t, 401, c.nova("POST", path, `{"shelve":null}`).status)
}

func TestHandlerHidesNoOtherCallAndNoPanic(t *testing.T) {
	inner := &recorder{TB: t}
	_, c := inMemory(inner, openstacktest.Options{})
	c.region.Handle(compute, "GET /os-hypervisors", func(http.ResponseWriter, *http.Request) { panic("oops") })
	assert.Equal(t, 501, c.nova("GET", "/os-hypervisors", "").status)
	assert.Equal(t, 501, c.nova("POST", "/os-hypervisors", "").status)
	inner.cleanup()
	require.Len(t, inner.errors, 2)
	assert.Contains(t, inner.errors[0], "panicked (oops)")
	assert.Contains(t, inner.errors[1], "POST /os-hypervisors; answer it with Region.Handle")
}
