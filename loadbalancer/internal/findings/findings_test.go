package findings_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
)

func Example() {
	var found findings.Findings
	for _, port := range []int{80, 443} {
		found.Warn(findings.MonitorMissing, "there is no health monitor")
		found.Fail("port %d is taken", port)
	}
	fmt.Println(found.Warnings)
	fmt.Println(found.Err)
	// Output:
	// [{LoadBalancerMonitorMissing there is no health monitor}]
	// port 80 is taken; port 443 is taken
}

func TestErrorsAreKeptOnceAndCanBeUnwrapped(t *testing.T) {
	var found findings.Findings
	found.Add(nil)
	assert.NoError(t, found.Err)

	found.Fail("reading: %w", io.EOF)
	found.Fail("another")
	found.Add(errors.New("reading: EOF"))
	assert.EqualError(t, found.Err, "reading: EOF; another")
	assert.ErrorIs(t, found.Err, io.EOF)
}

// Each region adds to its own copy of what was found in the annotations.
func TestCopiesAreIndependent(t *testing.T) {
	add := func(found findings.Findings, text string) findings.Findings {
		found.Warn(findings.CannotChange, "%s", text)
		found.Fail("%s", text)
		return found
	}
	// With three items, a slice has room for a fourth.
	shared := add(add(add(findings.Findings{}, "a"), "b"), "c")
	east := add(shared, "east")
	add(shared, "west")

	assert.Equal(t, "east", east.Warnings[3].Message)
	assert.EqualError(t, east.Err, "a; b; c; east")
	assert.EqualError(t, shared.Err, "a; b; c")
}
