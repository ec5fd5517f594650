package errkind_test

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/regionstack/regionstack/internal/errkind"
)

func ExampleWith() {
	err := errkind.With(errors.New("paused"), errkind.ErrNotSent, errkind.Status(http.StatusServiceUnavailable))
	fmt.Println(err, errors.Is(err, errkind.ErrNotSent), gophercloud.ResponseCodeIs(err, http.StatusServiceUnavailable))
	// Output: paused true true
}
