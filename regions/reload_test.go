package regions_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	ost "github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// withLogin returns the cloud's config with one kind of login, as it works now.
func (w *world) withLogin(mode ost.AuthMode) *config.Config {
	cfg := w.cloud.Config()
	for i, r := range cfg.Regions {
		cfg.Regions[i].Auth = w.cloud.Region(r.Name()).Auth(mode)
	}
	return cfg
}

func TestReloadSwapsTheLoginUnderRunningCalls(t *testing.T) {
	inWorld(t, func(w *world) {
		w.cfg = w.withLogin(ost.AuthApplicationCredential)
		held := w.nova()
		var calls sync.WaitGroup
		calls.Go(func() {
			for range 50 {
				assert.NoError(w, w.read())
			}
		})
		time.Sleep(time.Second)
		cfg := w.withLogin(ost.AuthPassword)
		changes, err := w.pool().Reload(w.Context(), cfg)
		require.NoError(w, err)
		assert.Equal(w, regions.Changes{Applied: []string{"east", "west"}}, changes)
		w.east.RevokeApplicationCredential()
		calls.Wait()

		assert.NoError(w, w.call(held, "GET", "servers", w.inEast.ID), "a client from before")
		assert.Equal(w, 1, w.count(ost.KindLogin))
		assert.Equal(w, cfg.Regions[1].Auth, w.pool().Config().Regions[1].Auth)
		assert.Equal(w, cfg.Regions[0].Auth, w.pool().Default().Config().Auth)

		w.cloud.ResetRequests()
		changes, err = w.pool().Reload(w.Context(), cfg)
		require.NoError(w, err)
		assert.Zero(w, changes)
		assert.Empty(w, w.cloud.Requests())
	}, slow)
}

func TestReloadKeepsTheLastGoodLogin(t *testing.T) {
	for name, tc := range map[string]struct {
		spoil func(*world, *config.Region)
		says  string
	}{
		"another project":  {func(w *world, r *config.Region) { r.Auth = w.east.Auth(ost.AuthOtherProject) }, "restart if that is meant"},
		"a wrong password": {func(_ *world, r *config.Region) { r.Auth.Password = "wrong" }, "refused"},
		"a missing CA":     {func(_ *world, r *config.Region) { r.TLS.CAFile = "/missing.pem" }, "ca-file"},
	} {
		runInWorld(t, name, func(w *world) {
			cfg := w.cloud.Config()
			tc.spoil(w, &cfg.Regions[0])
			cfg.Regions[1].Auth = w.west.Auth(ost.AuthApplicationCredential)
			changes, err := w.pool().Reload(w.Context(), cfg)
			require.ErrorContains(w, err, tc.says)
			assert.ErrorContains(w, err, `region "east"`)
			assert.Equal(w, []string{"west"}, changes.Applied)

			// On a timer, a refused password is still tried only after growing pauses.
			w.cloud.ResetRequests()
			for range 120 {
				time.Sleep(5 * time.Second)
				_, err = w.pool().Reload(w.Context(), cfg)
				require.Error(w, err)
			}
			assert.LessOrEqual(w, w.count(ost.KindLogin), 5)
			assert.NoError(w, w.read())
		}, twoInstallations)
	}
	inWorld(t, func(w *world) {
		_, err := w.pool().Reload(w.Context(), &config.Config{})
		assert.Error(w, err)
		assert.NoError(w, w.read())
	})
}

func TestReloadMendsALoginThatNeverWorked(t *testing.T) {
	inWorld(t, func(w *world) {
		w.east.SetPassword("new")
		requireUnknown(w, w.read())
		_, err := w.pool().Reload(w.Context(), w.cloud.Config())
		require.NoError(w, err)
		assert.NoError(w, w.read())
	})
}

func TestReloadSaysWhatNeedsARestart(t *testing.T) {
	inWorld(t, func(w *world) {
		cfg := w.cloud.Config()
		cfg.PartialView = true
		cfg.Regions[1].MetadataSearchOrder = "configDrive" // It has no effect.
		cfg.Regions[0].Alias = "edge"
		cfg.Regions[1].LoadBalancer.Networks.SubnetID = new("5e")
		cfg.Regions[0], cfg.Regions[1] = cfg.Regions[1], cfg.Regions[0]
		changes, err := w.pool().Reload(w.Context(), cfg)
		require.NoError(w, err)
		assert.Equal(w, regions.Changes{
			Settings:    []string{`region "west": LoadBalancer.Networks.SubnetID`},
			NeedRestart: []string{"PartialView", `region "east" is removed`, `region "west" is the default`, `region "edge" is added`},
		}, changes)
		assert.False(w, w.pool().Config().PartialView)
	})
}

func TestReloadSeesEditsOfTheConfigThatMadeThePool(t *testing.T) {
	inWorld(t, func(w *world) {
		pool := w.pool()
		w.cfg.Regions[0].ReadTimeout = time.Second
		changes, err := pool.Reload(w.Context(), w.cfg)
		require.NoError(w, err)
		assert.Equal(w, []string{`region "east": ReadTimeout`}, changes.Settings)
	})
}

func TestNewLimitsHoldForClientsThatExist(t *testing.T) {
	inWorld(t, func(w *world) {
		pool := w.pool()
		require.NoError(w, w.read())
		changed := pool.SettingsChanged()
		w.cfg.Regions[0].ReadTimeout = time.Second
		w.cfg.Regions[0].RateLimit.QPS = 4
		_, err := pool.Reload(w.Context(), w.cfg)
		require.NoError(w, err)
		<-changed

		start := time.Now()
		for range 8 {
			require.NoError(w, w.read())
		}
		assert.Equal(w, time.Second, time.Since(start), "a burst of four, and four more")
		w.east.Fail(ost.Fault{Frozen: true})
		require.Error(w, w.read())
		assert.Less(w, time.Since(start), 3*time.Second)
	})
}

func TestReloadTakesACAThatIsReplacedInItsFile(t *testing.T) {
	cloud, stranger := ost.NewWithOptions(t, ost.Options{TLS: true}), ost.NewWithOptions(t, ost.Options{TLS: true})
	cfg, path := cloud.Config(), filepath.Join(t.TempDir(), "ca.pem")
	cfg.Regions[0].TLS = config.TLS{CAFile: path}
	trust := func(c *ost.Cloud) {
		require.NoError(t, os.WriteFile(path, []byte(c.Config().Regions[0].TLS.CAPEM), 0o600))
	}
	trust(stranger)
	pool, err := regions.New(cfg, regions.Options{})
	require.NoError(t, err)
	server := cloud.Region("RegionOne").AddServer("worker")
	find := func() error {
		_, _, err := pool.FindServerByName(t.Context(), server.Name)
		return err
	}
	require.ErrorContains(t, find(), "certificate")

	trust(cloud)
	changes, err := pool.Reload(t.Context(), cfg)
	require.NoError(t, err)
	assert.Equal(t, []string{"RegionOne"}, changes.Applied)
	require.NoError(t, find())

	trust(stranger)
	_, err = pool.Reload(t.Context(), cfg)
	require.ErrorContains(t, err, "certificate")
	assert.NoError(t, find())
}

func TestReloadRefusesNewUnknownKeys(t *testing.T) {
	inWorld(t, func(w *world) {
		w.cfg.UnknownKeys = []string{"[Global] colour"}
		pool := w.pool()
		reload := func(unknown ...string) error {
			cfg := pool.Config()
			cfg.UnknownKeys = unknown
			cfg.Regions[0].LoadBalancer.Internal = !cfg.Regions[0].LoadBalancer.Internal
			changes, err := pool.Reload(w.Context(), &cfg)
			assert.Empty(w, changes.NeedRestart)
			assert.Equal(w, err == nil, pool.Default().Config().LoadBalancer.Internal == cfg.Regions[0].LoadBalancer.Internal)
			return err
		}
		require.NoError(w, reload("[Global] colour"))
		require.ErrorContains(w, reload("[Global] colour", "[Route] publish"), "misplaced: [Route] publish:")
		require.NoError(w, reload())
		require.ErrorContains(w, reload("[Global] colour"), "colour")
	})
}
