package simulation_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	seeds       = flag.String("seeds", "1-20", "the seed to run, or a range such as 1-2000")
	logRequests = flag.Bool("requests", false, "print the controller's writes and errors among the steps")
)

const (
	stepsPerSeed = 30
	// patience outlasts the node controller's longest back-off, 1,000 seconds, and what follows it.
	patience = 30 * time.Minute
)

func TestSimulation(t *testing.T) {
	from, to, _ := strings.Cut(*seeds, "-")
	first, err := strconv.ParseUint(from, 10, 32)
	require.NoError(t, err, "-seeds takes N or FIRST-LAST")
	last, err := strconv.ParseUint(cmp.Or(to, from), 10, 32)
	require.NoError(t, err, "-seeds takes N or FIRST-LAST")
	require.LessOrEqual(t, first, last, "-seeds names no seed")

	defer debug.SetGCPercent(debug.SetGCPercent(800)) // A seed makes much garbage, and keeps little.
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { newWorld(t, seed).live() })
		})
	}
}

// live is a bad day, and the calm after it.
func (w *world) live() {
	w.start()
	for i := range uint64(stepsPerSeed) {
		// With its own source, a step that goes otherwise in a rerun changes no later choice.
		w.rand = rand.New(rand.NewPCG(w.seed, i+1))
		pause := pick(w, 0, 100*time.Millisecond, time.Second, 3*time.Second, 10*time.Second, 20*time.Second, 45*time.Second, 2*time.Minute)
		w.step()
		w.pass(pause)
		w.pause = pause
	}

	w.logf("the faults end")
	for len(w.faults) > 0 {
		w.endFault()
	}
	w.process.spare()
	if w.mayHaveTwins() {
		w.pass(2 * time.Minute)
		w.logf("the controller restarts, which stands in for the check for drift that would find a late twin")
		w.start()
	}
	w.converge()

	w.withdrawal(w.flipSite)()
	w.pass(conditionLag) // A condition's reason follows a change only when that has lasted.
	w.converge()

	w.logf("the controller restarts, with nothing to do")
	w.start()
	w.pass(time.Minute)
	if writes := w.process.written(); len(writes) > 0 {
		w.fail("restart not silent", writes...)
	}

	w.logf("all Services are deleted")
	for _, s := range w.services {
		w.delete(s)
	}
	w.converge()
	w.dismissNeighbour()
	w.converge()
	if *logRequests {
		w.t.Log(w.history())
	}
}

// pass moves the clock on, and checks the promises on the way.
func (w *world) pass(d time.Duration) {
	w.updateKubelets()
	for slice := time.Second; ; slice *= 3 {
		slice = min(slice, d)
		time.Sleep(slice)
		synctest.Wait()
		w.checkPromises()
		if w.oldLeader != nil && w.oldLeader.dead() {
			w.stopOldLeader()
		}
		if w.process.dead() {
			w.logf("the controller has died, and starts again")
			w.start()
		}
		d -= slice
		if d == 0 {
			return
		}
	}
}

func (w *world) converge() {
	start := time.Now()
	for pause := 15 * time.Second; ; pause = min(2*pause, 2*time.Minute) {
		w.mendMistakes()
		w.unblockMoves()
		w.deleteOrphans()
		w.pass(pause)
		differences := w.differences()
		if len(differences) == 0 {
			return
		}
		if time.Since(start) > patience {
			w.fail("not converged", differences...)
		}
	}
}
