package main

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		targets, err := parseTargets([]string{"open=192.0.2.1:80", "closed=192.0.2.2:80", "silent=192.0.2.3:80", "half=192.0.2.3:80", "half=192.0.2.1:80"})
		require.NoError(t, err)
		handler := checker{targets, func(ctx context.Context, _, address string) (net.Conn, error) {
			switch address {
			case "192.0.2.1:80":
				conn, _ := net.Pipe()
				return conn, nil
			case "192.0.2.2:80":
				return nil, syscall.ECONNREFUSED
			}
			<-ctx.Done()
			return nil, ctx.Err()
		}}
		for region, want := range map[string]int{"open": 200, "closed": 200, "half": 200, "silent": 503, "other": 404} {
			reply, began := httptest.NewRecorder(), time.Now()
			handler.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/"+region, nil))
			assert.Equal(t, want, reply.Code, region)
			assert.Less(t, time.Since(began), 2*time.Second, region)
		}
	})
}

func TestBadArguments(t *testing.T) {
	for _, args := range [][]string{nil, {"east"}, {"east=example.com:80"}, {"=192.0.2.1:80"}, {"east=192.0.2.1"}} {
		_, err := parseTargets(args)
		assert.ErrorContains(t, err, "REGION=ADDRESS:PORT", args)
	}
}
