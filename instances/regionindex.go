package instances

import (
	"slices"

	"github.com/regionstack/regionstack/regions"
)

// regionIndex maps the region names in provider IDs and labels to the pool's
// regions. It is built once, since every call reads it. Its slices are shared.
type regionIndex struct {
	pool    *regions.Pool
	byName  map[string][]*regions.Region
	byLabel map[string][]*regions.Region
}

func newRegionIndex(pool *regions.Pool) regionIndex {
	index := regionIndex{pool: pool, byName: map[string][]*regions.Region{"": pool.All()}, byLabel: map[string][]*regions.Region{}}
	for _, r := range pool.All() {
		for _, name := range []string{r.Name(), r.Config().KeystoneRegion} {
			index.byName[name], _ = pool.Matching(name) // It matches r at least.
			if label := labelValue(name); label != "" && !slices.Contains(index.byLabel[label], r) {
				index.byLabel[label] = append(index.byLabel[label], r)
			}
		}
	}
	return index
}

// matching returns what [regions.Pool.Matching] does.
func (index regionIndex) matching(name string) ([]*regions.Region, error) {
	if matches, ok := index.byName[name]; ok {
		return matches, nil
	}
	return index.pool.Matching(name)
}
