// Package patience limits how long a serial controller waits for one region.
//
// The controllers of Kubernetes call us for one object after another. If each
// call waited for a slow region, the objects of healthy regions would queue up
// behind them. So a region may cause only a few long waits in a period. After
// that, calls leave their work to the background and return at once.
package patience

import (
	"time"

	"golang.org/x/time/rate"
)

// Budget counts the long waits that a region has caused. It is safe for concurrent use.
type Budget struct {
	waits *rate.Limiter
}

// New returns a Budget that allows longWaits in a row, and then one in each period.
func New(longWaits int, period time.Duration) *Budget {
	return &Budget{waits: rate.NewLimiter(rate.Every(period), longWaits)}
}

// MayWait reports whether a call may wait for the region now.
func (b *Budget) MayWait() bool { return b.waits.Tokens() >= 1 }

// CountLongWait records that a call has waited long for the region.
func (b *Budget) CountLongWait() { b.waits.Allow() }
