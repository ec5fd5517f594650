package regionstack_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// mount replaces a Secret's file as the kubelet does: through a link to a new folder.
func mount(t *testing.T, dir, content string) {
	version, err := os.MkdirTemp(dir, "..version")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(version, "cloud.conf"), []byte(content), 0o600))
	require.NoError(t, os.Symlink(version, filepath.Join(dir, "..next")))
	require.NoError(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
}

func TestFollowsAMountedSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, dir := newWorld(t, installations("east")), t.TempDir()
		east := w.openstack.Region("east")
		east.AddServer("worker")
		conf := func() string {
			auth := east.Auth(openstacktest.AuthApplicationCredential)
			return fmt.Sprintf("[Global]\nauth-url=%s\napplication-credential-id=%s\napplication-credential-secret=%q\nregion=east\n",
				auth.URL, auth.ApplicationCredentialID, string(auth.ApplicationCredentialSecret))
		}
		mount(t, dir, conf())
		require.NoError(t, os.Symlink(filepath.Join("..data", "cloud.conf"), filepath.Join(dir, "cloud.conf")))
		load := func() (*config.Config, error) { return config.Load(filepath.Join(dir, "cloud.conf"), config.Options{}) }
		cfg, err := load()
		require.NoError(t, err)
		cloud, err := regionstack.New(cfg, regionstack.Options{Regions: regions.Options{Transport: w.openstack.Transport()}})
		require.NoError(t, err)

		var mu sync.Mutex
		var lines []string
		ctx, cancel := context.WithCancel(klog.NewContext(t.Context(), funcr.New(func(_, line string) {
			mu.Lock()
			defer mu.Unlock()
			lines = append(lines, line)
		}, funcr.Options{})))
		defer cancel()
		go cloud.Follow(ctx, load)
		// expect takes the one line that a minute brings, and shows that lookups work.
		expect := func(text string) {
			t.Helper()
			pass(time.Minute)
			mu.Lock()
			defer mu.Unlock()
			assert.Len(t, lines, min(len(text), 1))
			assert.Contains(t, strings.Join(lines, ""), text)
			lines = nil
			_, _, err := cloud.Regions().FindServerByName(t.Context(), "worker")
			assert.NoError(t, err)
		}

		expect("")
		mount(t, dir, "[Global\n")
		expect("last good settings")
		east.RevokeApplicationCredential()
		mount(t, dir, conf())
		expect("took effect")
		mount(t, dir, conf()+"[LoadBalancer]\ncreate-monitor=true\n")
		expect("LoadBalancer.CreateMonitor")
		mount(t, dir, conf()+"[LoadBalancer]\ncreate-monitor=true\nnode-security-group=g\n")
		expect("new warning")
	})
}
