package keylock_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/regionstack/regionstack/internal/keylock"
)

func ExampleSet_Lock() {
	var locks keylock.Set
	ctx, cancel := context.WithCancel(context.Background())
	unlock, _ := locks.Lock(ctx, "port")
	defer unlock()

	cancel()
	_, err := locks.Lock(ctx, "port")
	fmt.Println(err)
	// Output: context canceled
}

func TestHoldersOfOneKeyTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks keylock.Set
		var holders sync.WaitGroup
		start := time.Now()
		for _, key := range []string{"a", "a", "a", "b", "b"} {
			holders.Go(func() {
				unlock, err := locks.Lock(t.Context(), key)
				if assert.NoError(t, err) {
					time.Sleep(time.Second)
					unlock()
				}
			})
		}
		holders.Wait()
		assert.Equal(t, 3*time.Second, time.Since(start))
	})
}
