package regions

import (
	"slices"
	"sync"

	"github.com/regionstack/regionstack/config"
)

// Cache keeps pools, and with them their logins, for controllers that get
// credentials with each object. It is safe for concurrent use.
type Cache struct {
	size int
	opts Options

	mu sync.Mutex
	// recent has the latest used last.
	recent []cached
}

type cached struct {
	key  fingerprint
	pool *Pool
}

// NewCache returns a Cache of at most size pools, or of 100 if size is not positive.
// The one that was used longest ago makes way; it goes on working for those who hold it.
func NewCache(size int, opts Options) *Cache {
	if size <= 0 {
		size = 100
	}
	return &Cache{size: size, opts: opts}
}

// Pool returns the pool for cfg, which it makes as [New] does. Two configs get
// the same pool only if all their settings are equal, secrets and the contents
// of certificate files included.
func (c *Cache) Pool(cfg *config.Config) (*Pool, error) {
	if err := validate(cfg); err != nil {
		return nil, err
	}
	settings := *cfg
	settings.Warnings = nil
	parts := []any{settings}
	for _, r := range cfg.Regions {
		parts = append(parts, identity{r.Auth, r.TLS}.fingerprint())
	}
	entry := cached{key: digest(parts)}

	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.recent, func(e cached) bool { return e.key == entry.key }); i >= 0 {
		entry = c.recent[i]
		c.recent = slices.Delete(c.recent, i, i+1)
	} else {
		var err error
		if entry.pool, err = New(cfg, c.opts); err != nil {
			return nil, err
		}
	}
	if c.recent = append(c.recent, entry); len(c.recent) > c.size {
		for _, r := range c.recent[0].pool.regions {
			r.closeIdle(r.session.Load())
		}
		c.recent = slices.Delete(c.recent, 0, 1)
	}
	return entry.pool, nil
}
