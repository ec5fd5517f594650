package regions_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/multierr"

	ost "github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// Each letter is one region's answer: yes, no or failure.
func TestFanOutForEveryMixOfAnswers(t *testing.T) {
	errDown := errors.New("down")
	for i := range 27 {
		mix := string([]byte{"ynf"[i/9], "ynf"[i/3%3], "ynf"[i%3]})
		runInWorld(t, mix, func(w *world) {
			all := w.pool().All()
			answers := map[*regions.Region]byte{all[0]: mix[0], all[1]: mix[1], all[2]: mix[2]}
			fn := func(_ context.Context, r *regions.Region) (string, error) {
				return r.Name(), map[byte]error{'n': fmt.Errorf("thing: %w", regions.ErrNotFound), 'f': errDown}[answers[r]]
			}
			hits, failures := strings.Count(mix, "y"), strings.Count(mix, "f")
			check := func(found bool, value string, r *regions.Region, err error) {
				require.Equal(w, found, err == nil, "error: %v", err)
				assert.Equal(w, mix == "nnn", errors.Is(err, regions.ErrNotFound))
				if found {
					assert.EqualValues(w, 'y', answers[r])
					assert.Equal(w, r.Name(), value)
				} else {
					assert.Nil(w, r)
					assert.Empty(w, value)
					assert.Equal(w, hits < 2 && failures > 0, errors.Is(err, errDown))
				}
			}

			value, r, err := regions.First(w.Context(), all, fn)
			check(hits > 0, value, r, err)

			value, r, err = regions.Only(w.Context(), all, fn)
			check(hits == 1 && failures == 0, value, r, err)
			assert.Equal(w, hits > 1, errors.Is(err, regions.ErrAmbiguous))

			err = regions.Each(w.Context(), all, func(ctx context.Context, r *regions.Region) error {
				_, err := fn(ctx, r)
				return err
			})
			assert.Equal(w, mix == "nnn", errors.Is(err, regions.ErrNotFound))
			assert.Equal(w, failures > 0, errors.Is(err, errDown))
			var want, got []string
			for _, r := range all {
				if answers[r] != 'y' {
					want = append(want, r.Name())
				}
			}
			for _, err := range multierr.Errors(err) {
				var named *regions.Error
				require.ErrorAs(w, err, &named)
				got = append(got, named.Region)
			}
			assert.Equal(w, want, got)
		}, func(o *ost.Options) { o.Regions = append(o.Regions, ost.RegionOptions{Name: "north"}) })
	}
}

func TestNoRegionsIsNoAnswer(t *testing.T) {
	fn := func(context.Context, *regions.Region) (int, error) { return 1, nil }
	_, _, err := regions.First(t.Context(), nil, fn)
	requireUnknown(t, err)
	_, _, err = regions.Only(t.Context(), nil, fn)
	requireUnknown(t, err)
	requireUnknown(t, regions.Each(t.Context(), nil, func(context.Context, *regions.Region) error { return nil }))
}

func TestCollectDoesNotWaitForACallThatIgnoresItsContext(t *testing.T) {
	inWorld(t, func(w *world) {
		start := time.Now()
		results := regions.Collect(w.Context(), w.pool().All(), 2*time.Second, func(_ context.Context, r *regions.Region) (string, error) {
			if r.Name() == "east" {
				time.Sleep(5 * time.Second)
			}
			return r.Name(), nil
		})
		assert.Equal(w, 2*time.Second, time.Since(start))
		require.Len(w, results, 2)
		assert.EqualError(w, results[0].Err, `region "east": no answer within 2s`)
		assert.ErrorIs(w, results[0].Err, context.DeadlineExceeded)
		assert.Equal(w, regions.Result[string]{Region: w.pool().All()[1], Value: "west"}, results[1])
	})
}
