package regions_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ost "github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

func assertKind(t assert.TestingT, want, err error) {
	for _, kind := range []error{regions.ErrQuota, regions.ErrNoCapacity, regions.ErrOutcomeUnknown} {
		assert.Equal(t, errors.Is(kind, want), errors.Is(err, kind), "%v, in: %v", kind, err)
	}
}

func TestClassify(t *testing.T) {
	answer := func(method string, status int, body string) error {
		return gophercloud.ErrUnexpectedResponseCode{Method: method, Actual: status, Body: []byte(body)}
	}
	for _, c := range []struct{ err, want error }{
		{answer("POST", 403, `{"forbidden": {"message": "Quota exceeded for cores: Requested 2, but already used 20 of 20 cores"}}`), regions.ErrQuota},
		{answer("POST", 403, `{"forbidden": {"message": "Maximum number of ports exceeded"}}`), regions.ErrQuota},
		{answer("POST", 409, `{"NeutronError": {"type": "OverQuota", "message": "Quota exceeded for resources: ['port']."}}`), regions.ErrQuota},
		{answer("POST", 403, `{"faultstring": "Quota has been met for resources: Load Balancer"}`), regions.ErrQuota},
		{answer("POST", 413, `{"overLimit": {"message": "VolumeLimitExceeded: Maximum number of volumes allowed (10) exceeded"}}`), regions.ErrQuota},
		{answer("POST", 409, `{"NeutronError": {"message": "No more IP addresses available on network 1."}}`), regions.ErrNoCapacity},
		{answer("POST", 400, `{"NeutronError": {"message": "Unable to find any IP address on external network 1."}}`), regions.ErrNoCapacity},
		{answer("POST", 503, `{"NeutronError": {"message": "Unable to create the network. No tenant network is available for allocation."}}`), regions.ErrNoCapacity},
		{answer("POST", 403, `{"forbidden": {"message": "Policy doesn't allow os_compute_api:servers:create to be performed."}}`), nil},
		{answer("POST", 400, `{"badRequest": {"message": "Invalid key_name provided: quota exceeded"}}`), nil},
		{answer("POST", 500, ""), regions.ErrOutcomeUnknown},
		{answer("DELETE", 504, ""), regions.ErrOutcomeUnknown},
		{answer("POST", 501, ""), nil},
		{answer("GET", 504, ""), nil},
		{&url.Error{Op: "Post", Err: context.Canceled}, regions.ErrOutcomeUnknown},
		{&url.Error{Op: "Get", Err: context.Canceled}, nil},
		{&url.Error{Op: "Post", Err: &net.OpError{Op: "dial", Err: errors.New("refused")}}, nil},
		{gophercloud.ErrMissingInput{Argument: "Name"}, nil},
	} {
		got := regions.Classify(c.err)
		assertKind(t, c.want, got)
		assert.EqualError(t, got, c.err.Error())
	}
	assert.NoError(t, regions.Classify(nil))
}

// A server exists only after an error that says that it may.
func TestClassifyTellsWhetherAServerMayExist(t *testing.T) {
	create := func(w *world, nova *gophercloud.ServiceClient) error {
		opts := servers.CreateOpts{Name: "new", FlavorRef: w.east.FlavorID("m1.small"), ImageRef: noSuchID}
		return regions.Classify(servers.Create(w.Context(), nova, opts, nil).Err)
	}
	plainClient := func(w *world) *gophercloud.ServiceClient {
		auth := w.cfg.Regions[0].Auth
		provider, err := openstack.NewClient(auth.URL)
		require.NoError(w, err)
		provider.HTTPClient.Transport = w.cloud.Transport()
		require.NoError(w, openstack.Authenticate(w.Context(), provider, gophercloud.AuthOptions{
			IdentityEndpoint: auth.URL, Username: auth.Username, Password: string(auth.Password), DomainName: "Default", TenantID: w.east.ProjectID(),
		}))
		return &gophercloud.ServiceClient{ProviderClient: provider, Endpoint: w.nova().ResourceBaseURL()}
	}
	for name, fault := range map[string]ost.Fault{"lost reply": {LoseReply: true}, "half a reply": {CutBody: true}} {
		for client, connect := range map[string]func(*world) *gophercloud.ServiceClient{"ours": (*world).nova, "gophercloud's": plainClient} {
			runInWorld(t, name+"/"+client, func(w *world) {
				nova := connect(w)
				w.east.Fail(fault)
				assertKind(w, regions.ErrOutcomeUnknown, create(w, nova))
				assert.Len(w, w.east.Servers(), 2)
			})
		}
	}
	runInWorld(t, "paused", func(w *world) {
		nova := w.nova()
		w.east.Fail(ost.Fault{Service: ost.Compute, Down: true})
		require.Error(w, w.read())
		err := create(w, nova)
		require.ErrorIs(w, err, regions.ErrPaused)
		assertKind(w, nil, err)
	})
	runInWorld(t, "the login's reply is lost", func(w *world) {
		nova := w.nova()
		w.east.RevokeTokens()
		w.east.Fail(ost.Fault{Service: ost.Identity, LoseReply: true})
		err := create(w, nova)
		require.Error(w, err)
		assertKind(w, nil, err)
	})
}

func TestClassifyLooksBehindASecondLogin(t *testing.T) {
	lost := &url.Error{Op: "Post", URL: "https://nova.example/servers", Err: io.EOF}
	assert.ErrorIs(t, regions.Classify(&gophercloud.ErrErrorAfterReauthentication{ErrOriginal: lost}), regions.ErrOutcomeUnknown)
}

func TestServerFault(t *testing.T) {
	for message, want := range map[string]error{
		"No valid host was found. There are not enough hosts available.":                                   regions.ErrNoCapacity,
		"Exceeded maximum number of retries. Exhausted all hosts available for retrying build failures":    regions.ErrNoCapacity,
		"Build of instance 1 aborted: VolumeSizeExceedsAvailableQuota: Requested volume exceeds the quota": regions.ErrQuota,
		"Build of instance 1 aborted: Image 2 is unacceptable":                                             nil,
		"": nil,
	} {
		err := regions.ServerFault(&servers.Server{Status: "ERROR", Fault: servers.Fault{Message: message}})
		require.ErrorContains(t, err, message)
		assertKind(t, want, err)
	}
	assert.NoError(t, regions.ServerFault(&servers.Server{Status: "ACTIVE", Fault: servers.Fault{Message: "No valid host was found."}}))
}

// Code for gophercloud tries again after these statuses, and gives up after an error that has none.
func TestEveryErrorDuringAnOutageHasAStatus(t *testing.T) {
	for name, c := range map[string]struct {
		fault ost.Fault
		want  []int
	}{
		"503":           {ost.Fault{Service: ost.Compute, Status: 503}, []int{503}},
		"502":           {ost.Fault{Service: ost.Compute, Status: 502}, []int{502}},
		"Retry-After":   {ost.Fault{Service: ost.Compute, Status: 429, RetryAfter: time.Minute, Times: 1}, []int{429}},
		"frozen":        {ost.Fault{Service: ost.Compute, Frozen: true}, []int{503, 504}},
		"a proxy's 404": {ost.Fault{Service: ost.Compute, ProxyNotFound: true}, []int{502, 503}},
		"login 500":     {ost.Fault{Service: ost.Identity, Status: 500}, []int{500}},
		"login down":    {ost.Fault{Service: ost.Identity, Down: true}, []int{503}},
		"login refused": {ost.Fault{Service: ost.Identity, Status: 404}, []int{401}},
	} {
		runInWorld(t, name, func(w *world) {
			nova := w.nova()
			w.east.RevokeTokens()
			defer w.east.Fail(c.fault)()
			for range 10 {
				err := servers.Get(w.Context(), nova, w.inEast.ID).Err
				answer, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
				require.True(w, ok, err)
				assert.Contains(w, c.want, answer.Actual, err)
				time.Sleep(time.Second)
			}
		})
	}
}

func TestAMissingEndpointIsGophercloudsError(t *testing.T) {
	inWorld(t, func(w *world) {
		w.east.DropFromCatalog(ost.Networking)
		provider, err := w.pool().Default().Provider(w.Context())
		require.NoError(w, err)
		_, err = openstack.NewNetworkV2(provider, gophercloud.EndpointOpts{})
		assert.ErrorAs(w, err, new(*gophercloud.ErrEndpointNotFound))
		assert.ErrorIs(w, err, regions.ErrNoEndpoint)
	})
}
