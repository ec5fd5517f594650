package loadbalancer_test

import (
	"runtime/debug"
	"testing"
)

// The tests make thousands of short-lived clouds. Collecting garbage less often saves a quarter of their time.
func TestMain(m *testing.M) {
	debug.SetGCPercent(800)
	m.Run()
}
