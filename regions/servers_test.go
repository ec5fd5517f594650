package regions_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ost "github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/providerid"
	"github.com/regionstack/regionstack/regions"
)

func TestFindServer(t *testing.T) {
	inWorld(t, func(w *world) {
		id, err := providerid.New("", w.inWest.ID)
		require.NoError(w, err)
		server, region, err := w.pool().FindServer(w.Context(), id)
		require.NoError(w, err)
		assert.Equal(w, "in-west", server.Name)
		assert.Equal(w, "west", region.Name())

		require.ErrorIs(w, w.find(w.Context(), "", noSuchID), regions.ErrNotFound)
		require.ErrorIs(w, w.find(w.Context(), "east", w.inWest.ID), regions.ErrNotFound)
		_, _, err = w.pool().FindServer(w.Context(), providerid.ID{})
		require.ErrorIs(w, err, providerid.ErrEmpty)
	})
}

func TestARegionThatIsNotServedIsNotAsked(t *testing.T) {
	inWorld(t, func(w *world) {
		err := w.find(w.Context(), "north", noSuchID)
		requireUnknown(w, err)
		require.ErrorIs(w, err, regions.ErrUnknownRegion)
		assert.Empty(w, w.cloud.Requests())
	})
}

func TestAnOutageIsNeverAbsence(t *testing.T) {
	faults := map[string]ost.Fault{
		"down": {Down: true}, "frozen": {Frozen: true}, "proxy 404": {ProxyNotFound: true},
		"lost reply": {LoseReply: true}, "cut body": {CutBody: true},
		"401": {Status: 401}, "403": {Status: 403}, "429": {Status: 429}, "500": {Status: 500}, "503": {Status: 503},
	}
	for name, fault := range faults {
		for _, fault.Service = range []ost.Service{ost.Compute, ost.Identity} {
			runInWorld(t, name+" "+string(fault.Service), func(w *world) {
				w.west.Fail(fault)
				took, err := timed(func() error { return w.find(w.Context(), "", w.inEast.ID) })
				require.NoError(w, err)
				assert.Zero(w, took, "a hit waits for no other region")

				took, err = timed(func() error { return w.find(w.Context(), "", noSuchID) })
				requireUnknown(w, err)
				require.ErrorContains(w, err, `region "west"`)
				assert.LessOrEqual(w, took, readTimeout)

				for _, name := range []string{"in-east", "nowhere"} {
					_, _, err = w.pool().FindServerByName(w.Context(), name)
					requireUnknown(w, err)
				}
			}, twoInstallations)
		}
	}
}

func TestOnlyNovaCanSayThatAServerIsGone(t *testing.T) {
	for name, answer := range map[string]struct {
		status int
		body   string
	}{
		"empty 404":      {404, ""},
		"gateway's 404":  {404, `{"message": "no Route matched"}`},
		"Keystone's 404": {404, `{"error": {"code": 404, "message": "Could not find token"}}`},
		"unknown path":   {404, `{"NeutronError": {"type": "HTTPNotFound", "message": "no"}}`},
		"unknown route":  {404, `{"faultstring": "Not Found"}`},
		"wrong status":   {400, `{"itemNotFound": {"message": "no"}}`},
		"login page":     {200, "<html>"},
		"no server":      {200, `{}`},
		"null":           {200, `{"server": null, "servers": null}`},
		"wrong type":     {200, `{"server": 1, "servers": 1}`},
		"another server": {200, `{"server": {"id": "other"}}`},
	} {
		runInWorld(t, name, func(w *world) {
			w.intercept(ost.Compute, func(*http.Request) *http.Response { return reply(answer.status, answer.body) })
			requireUnknown(w, w.read())
			_, _, err := w.pool().FindServerByName(w.Context(), "nowhere")
			requireUnknown(w, err)
		})
	}
	runInWorld(t, "404 for a list", func(w *world) {
		w.intercept(ost.Compute, func(*http.Request) *http.Response { return reply(404, `{"itemNotFound": {"message": "marker"}}`) })
		_, _, err := w.pool().FindServerByName(w.Context(), "nowhere")
		requireUnknown(w, err)
	})
	runInWorld(t, "404 for a login", func(w *world) {
		w.intercept(ost.Identity, func(*http.Request) *http.Response { return reply(404, `{"itemNotFound": {"message": "user"}}`) })
		requireUnknown(w, w.read())
	})
	runInWorld(t, "cell down", func(w *world) {
		lost := w.east.AddServer("lost", func(s *ost.Server) { s.CellDown = true })
		for range 5 {
			requireUnknown(w, w.find(w.Context(), "", lost.ID))
		}
		require.NoError(w, w.read(), "other cells still answer")
	})
}

func TestFindServerByName(t *testing.T) {
	inWorld(t, func(w *world) {
		ids := map[string]string{}
		for _, name := range []string{"a.b", "a-b", "axb", "a.b.c", "a(b", "a b&x=1", "aüb", ".*"} {
			ids[name] = w.west.AddServer(name).ID
		}
		for name, id := range ids {
			server, region, err := w.pool().FindServerByName(w.Context(), name)
			require.NoError(w, err)
			assert.Equal(w, id, server.ID)
			assert.Equal(w, "west", region.Name())
		}

		w.east.AddServer("in-west")
		w.east.AddServer("in-east")
		for name, want := range map[string]error{"a?b": regions.ErrNotFound, "in-west": regions.ErrAmbiguous, "in-east": regions.ErrAmbiguous} {
			_, _, err := w.pool().FindServerByName(w.Context(), name)
			require.ErrorIs(w, err, want, name)
		}
		_, _, err := w.pool().FindServerByName(w.Context(), "")
		requireUnknown(w, err)
	}, func(o *ost.Options) { o.PageSize = 2 })
}

func TestNextLinks(t *testing.T) {
	page := func(query string) *http.Response {
		return reply(200, fmt.Sprintf(`{"servers": [{"id": "1"}], "servers_links": [{"rel": "next", "href": "http://%s/?%s"}]}`, elsewhere, query))
	}
	for query, want := range map[string]string{"marker=1": "do not end", "page=2": "no marker"} {
		runInWorld(t, want, func(w *world) {
			pages := 0
			w.intercept(ost.Compute, func(*http.Request) *http.Response { pages++; return page(query) })
			_, _, err := w.pool().FindServerByName(w.Context(), "nowhere")
			requireUnknown(w, err)
			require.ErrorContains(w, err, want)
			assert.LessOrEqual(w, pages, 2)
		})
	}
	runInWorld(t, "ever new markers", func(w *world) {
		pages := 0
		w.intercept(ost.Compute, func(r *http.Request) *http.Response {
			pages++
			if r.Context().Err() != nil {
				return nil
			}
			time.Sleep(time.Second)
			return page(fmt.Sprint("marker=", pages))
		})
		took, err := timed(func() error {
			_, _, err := w.pool().FindServerByName(w.Context(), "nowhere")
			return err
		})
		requireUnknown(w, err)
		assert.LessOrEqual(w, took, readTimeout+time.Second)
	})
	runInWorld(t, "to another host", func(w *world) {
		w.intercept(ost.Compute, func(r *http.Request) *http.Response {
			assert.Equal(w, "^last$", r.URL.Query().Get("name"))
			if r.URL.Query().Get("marker") == "1" {
				return reply(200, `{"servers": [{"id": "2", "name": "last"}]}`)
			}
			return page("marker=1")
		})
		server, _, err := w.pool().FindServerByName(w.Context(), "last")
		require.NoError(w, err)
		assert.Equal(w, "2", server.ID)
	})
}
