package patience_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/regionstack/regionstack/internal/patience"
)

func TestABudgetRunsOutAndReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := patience.New(2, time.Minute)
		budget.CountLongWait()
		assert.True(t, budget.MayWait())
		for range 100 {
			budget.CountLongWait()
		}
		time.Sleep(59 * time.Second)
		assert.False(t, budget.MayWait())
		time.Sleep(2 * time.Second)
		assert.True(t, budget.MayWait(), "waits beyond the budget are no debt")
	})
}
