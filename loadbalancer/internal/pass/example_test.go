package pass_test

import (
	"errors"
	"fmt"

	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
)

// An error can go with any state. This pass has deleted a broken balancer, and waits for that to end.
func ExampleResult() {
	result := pass.Result{State: pass.Waiting, Err: fmt.Errorf("load balancer 7 %w", pass.ErrReplaced)}
	fmt.Println(result.State == pass.Waiting, errors.Is(result.Err, pass.ErrReplaced))
	// Output: true true
}
