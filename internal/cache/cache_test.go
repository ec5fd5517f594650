package cache_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/internal/cache"
)

// counter returns a load that takes a second and yields the number of its call.
func counter() func(context.Context) (int32, error) {
	var calls atomic.Int32
	return func(ctx context.Context) (int32, error) {
		n := calls.Add(1)
		select {
		case <-time.After(time.Second):
			return n, nil
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func TestValuesExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := cache.New[int](time.Minute)
		m.Put("kept", 1)
		m.Put("deleted", 2)
		m.Delete("deleted")
		time.Sleep(time.Minute - time.Nanosecond)
		value, ok := m.Peek("kept")
		assert.True(t, ok)
		assert.Equal(t, 1, value)
		assert.Equal(t, 1, m.Len())

		time.Sleep(time.Nanosecond)
		_, ok = m.Peek("kept")
		assert.False(t, ok)
		time.Sleep(time.Minute)
		assert.Zero(t, m.Len())
	})
}

func TestValuesAreLetGoWithoutACall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := cache.New[*[64]byte](time.Minute)
		for range 2 { // The timer starts again after it has stopped.
			value := new([64]byte)
			held := weak.Make(value)
			m.Put("key", value)
			time.Sleep(76 * time.Second)
			runtime.GC()
			assert.Nil(t, held.Value())
		}

		m.Put("key", nil)
		dropped := weak.Make(m)
		runtime.GC()
		assert.Nil(t, dropped.Value(), "the timer holds the Map")
	})
}

func TestLoadsAreMergedAndErrorsAreNotKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, load, errDown := cache.New[int32](time.Minute), counter(), errors.New("down")
		_, err := m.Get(t.Context(), "key", func(context.Context) (int32, error) { return 0, errDown })
		require.ErrorIs(t, err, errDown)

		var callers sync.WaitGroup
		for i := range 100 {
			callers.Go(func() {
				time.Sleep(time.Duration(i) * 20 * time.Millisecond)
				value, err := m.Get(t.Context(), "key", load)
				assert.NoError(t, err)
				assert.EqualValues(t, 1, value)
			})
		}
		callers.Wait()
	})
}

func TestACallerWhoLeavesFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, load := cache.New[int32](time.Minute), counter()
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		go func() {
			_, err := m.Get(ctx, "key", load)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		}()
		synctest.Wait()
		value, err := m.Get(t.Context(), "key", load)
		require.NoError(t, err)
		assert.EqualValues(t, 2, value)
	})
}

func TestAWriteBeatsARunningLoad(t *testing.T) {
	for name, c := range map[string]struct {
		write func(*cache.Map[int32])
		wait  time.Duration
		want  int32
	}{
		"Put":                    {func(m *cache.Map[int32]) { m.Put("key", 7) }, 2 * time.Second, 7},
		"Delete":                 {func(m *cache.Map[int32]) { m.Delete("key") }, 2 * time.Second, 2},
		"Delete and Get at once": {func(m *cache.Map[int32]) { m.Delete("key") }, 0, 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m, load := cache.New[int32](time.Minute), counter()
				go func() {
					value, err := m.Get(t.Context(), "key", load)
					assert.NoError(t, err)
					assert.EqualValues(t, 1, value)
				}()
				time.Sleep(time.Millisecond)
				c.write(m)
				time.Sleep(c.wait)
				for range 2 {
					value, err := m.Get(t.Context(), "key", load)
					require.NoError(t, err)
					assert.Equal(t, c.want, value)
				}
			})
		})
	}
}

func TestAnEndedContextGetsOnlyWhatIsThere(t *testing.T) {
	m := cache.New[int](time.Minute)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	load := func(context.Context) (int, error) {
		t.Error("a value was loaded")
		return 0, nil
	}
	_, err := m.Get(ctx, "key", load)
	require.ErrorIs(t, err, context.Canceled)
	m.Put("key", 1)
	value, err := m.Get(ctx, "key", load)
	require.NoError(t, err)
	assert.Equal(t, 1, value)
}
