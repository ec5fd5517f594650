package regions

import (
	"cmp"
	"slices"
	"sync"

	"github.com/regionstack/regionstack/config"
)

const defaultCacheSize = 100

// Cache keeps pools, and with them their logins, for controllers that get
// credentials with each object. It is safe for concurrent use. The zero value
// holds 100 pools with the default Options.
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
	return &Cache{size: max(size, 0), opts: opts}
}

// Pool returns the pool for cfg, which it makes as [New] does. Two configs get
// the same pool only if all their settings are equal, secrets and the contents
// of certificate files included. Others share the pool, so do not Reload it.
func (c *Cache) Pool(cfg *config.Config) (*Pool, error) {
	if err := validate(cfg); err != nil {
		return nil, err
	}
	key, err := fingerprintOf(*cfg)
	if err != nil {
		return nil, err
	}
	entry := cached{key: key}

	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.recent, func(e cached) bool { return e.key == entry.key }); i >= 0 {
		entry = c.recent[i]
		c.recent = slices.Delete(c.recent, i, i+1)
	} else if entry.pool, err = New(cfg, c.opts); err != nil {
		return nil, err
	}
	c.recent = append(c.recent, entry)
	if len(c.recent) > cmp.Or(c.size, defaultCacheSize) {
		for _, r := range c.recent[0].pool.regions {
			r.closeIdle(r.session.Load())
		}
		c.recent = slices.Delete(c.recent, 0, 1)
	}
	return entry.pool, nil
}
