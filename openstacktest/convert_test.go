package openstacktest

import (
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestConversionsKeepEveryField(t *testing.T) {
	assertRoundTrip(t, Network.internal, exportNetwork)
	assertRoundTrip(t, Port.internal, exportPort)
	assertRoundTrip(t, Router.internal, exportRouter)
	assertRoundTrip(t, SecurityGroup.internal, exportSecurityGroup)
	assertRoundTrip(t, Server.internal, exportServer)
	assertRoundTrip(t, LoadBalancer.internal, exportLoadBalancer)
}

func assertRoundTrip[Exported, Internal any](t *testing.T, in func(Exported) Internal, out func(Internal) Exported) {
	t.Helper()
	var value Exported
	fill(reflect.ValueOf(&value).Elem(), 4)
	assert.Equal(t, value, out(in(value)))
}

// fill gives every field a value other than zero. Lists end at the given depth, since a Port holds Ports.
func fill(v reflect.Value, depth int) {
	switch target := v.Addr().Interface().(type) {
	case *netip.Addr:
		*target = netip.IPv6Loopback()
	case *netip.Prefix:
		*target = netip.MustParsePrefix("10.0.0.0/8")
	case *time.Time:
		*target = time.Unix(1, 0)
	case *string:
		*target = "text"
	case *int:
		*target = 1
	case *bool:
		*target = true
	case *map[string]string:
		*target = map[string]string{"key": "value"}
	}
	switch {
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), depth)
	case v.Kind() == reflect.Slice && depth > 0:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), depth-1)
	case v.Kind() == reflect.Struct && v.IsZero():
		for i := range v.NumField() {
			fill(v.Field(i), depth)
		}
	}
}
