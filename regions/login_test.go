package regions_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ost "github.com/regionstack/regionstack/openstacktest"
)

func TestALate401UsesTheLoginThatAnotherCallerMade(t *testing.T) {
	inWorld(t, func(w *world) {
		require.NoError(w, w.read())
		w.east.RevokeTokens()
		w.cloud.ResetRequests()
		w.east.Fail(ost.Fault{Service: ost.Compute, Delay: time.Second, Times: 1})
		require.Empty(w, together(2, w.read))
		assert.Equal(w, 1, w.count(ost.KindLogin))
	}, slow)
}
