package regions

import (
	"net/http"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/regionstack/regionstack/internal/openstack/rest"
	"github.com/regionstack/regionstack/internal/transport"
)

// Health is what the latest request has shown of one service in one region.
type Health string

// The values of Health.
const (
	// HealthUnknown means that the service has had no request in the last 30 seconds.
	HealthUnknown Health = "unknown"
	// HealthUp means that the service has answered, even if with a refusal such as 404.
	HealthUp Health = "up"
	// HealthDown means no answer, a 5xx, a 429 or a 401, or that the region's login fails and no token is left.
	HealthDown Health = "down"
)

// healthLife is short, so that a caller who avoids a service which is down soon tries it again.
const healthLife = 30 * time.Second

// Health returns that of a service type, such as "compute". It makes no request.
// To choose a region, avoid only HealthDown: without new requests, that turns into HealthUnknown after 30 seconds.
// After a refused login it lasts until the next attempt is allowed, which is up to 10 minutes.
func (r *Region) Health(serviceType string) Health {
	if r.session.Load().isLockedOut() {
		return HealthDown
	}
	return r.health.of(serviceType)
}

// HasOutage reports whether any of the region's services has HealthDown. Ask [Region.Health]
// for the services that you need: Nova can work while Octavia is down.
func (r *Region) HasOutage() bool { return r.session.Load().isLockedOut() || r.health.hasAnyDown() }

// healthRecord holds the latest outcome for each service type. The zero value is empty.
type healthRecord struct {
	mu     sync.Mutex
	latest map[string]outcome
}

type outcome struct {
	health Health
	at     time.Time
}

func (o outcome) current() Health {
	if time.Since(o.at) >= healthLife {
		return HealthUnknown
	}
	return o.health
}

// note ignores an attempt that shows nothing, such as one whose caller has left.
func (h *healthRecord) note(serviceType string, a transport.Attempt) {
	health := HealthUp
	switch {
	case a.Down, rest.IsServerFailure(a.Status), a.Status == http.StatusUnauthorized:
		health = HealthDown
	case a.Status == 0:
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.latest == nil {
		h.latest = map[string]outcome{}
	}
	h.latest[officialType(serviceType)] = outcome{health, time.Now()}
}

func (h *healthRecord) of(serviceType string) Health {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.latest[officialType(serviceType)].current()
}

func (h *healthRecord) hasAnyDown() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, o := range h.latest {
		if o.current() == HealthDown {
			return true
		}
	}
	return false
}

// officialType turns an alias such as volumev3 into block-storage.
func officialType(serviceType string) string {
	var opts gophercloud.EndpointOpts
	opts.ApplyDefaults(serviceType)
	return opts.Type
}
