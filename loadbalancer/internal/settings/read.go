package settings

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
)

// Annotations are those of one Service, with their keys checked.
type Annotations struct {
	svc *corev1.Service
	// values has the annotations, and the two fields of the spec that replace one.
	values      map[string]string
	regionNames []string
	typos       []typo
	// isDefault holds the keys whose values are the program's defaults.
	isDefault map[string]bool
}

// ParseWithDefaults is Parse for a Service whose program gives annotations default values.
func ParseWithDefaults(svc *corev1.Service, defaults map[string]string, regionNames []string, found *findings.Findings) Annotations {
	merged := withDefaults(svc, defaults, regionNames)
	a := Parse(merged, regionNames, found)
	a.isDefault = map[string]bool{}
	for key := range defaults {
		a.isDefault[key] = merged.Annotations[key] != svc.Annotations[key]
	}
	return a
}

// RegionList returns the value of the annotation "region", and whether that is the program's default.
func (a Annotations) RegionList() (list string, isDefault bool) {
	return a.values[KeyRegion], a.isDefault[KeyRegion]
}

// Parse checks the keys of a Service's annotations, and adds what is wrong with them to found.
func Parse(svc *corev1.Service, regionNames []string, found *findings.Findings) Annotations {
	values := map[string]string{}
	maps.Copy(values, svc.Annotations)
	if svc.Spec.LoadBalancerIP != "" {
		values[KeyIP] = svc.Spec.LoadBalancerIP
	}
	if len(svc.Spec.LoadBalancerSourceRanges) > 0 {
		values[KeySourceRanges] = strings.Join(svc.Spec.LoadBalancerSourceRanges, ",")
	}
	return Annotations{svc: svc, values: values, regionNames: regionNames, typos: findTypos(svc.Annotations, regionNames, found)}
}

// BoundToHome names the settings that hold only in the Service's home region.
// While there is one, the Service cannot leave that region.
func (a Annotations) BoundToHome() (names []string) {
	for _, declared := range table(&Settings{}) {
		if declared.is(regionBound) && a.values[declared.key] != "" {
			names = append(names, Display(declared.key))
		}
	}
	return names
}

// Region is a region as one Service sees it.
type Region struct {
	Name string
	// IsHome is true for the Service's home region.
	IsHome bool
	// Config is the region's own section, and DefaultConfig that of the default region.
	Config, DefaultConfig config.LoadBalancer
}

// For returns the Service's settings in one region, and adds what is wrong with them to found.
func (a Annotations) For(region Region, found *findings.Findings) Settings {
	s := fromConfig(region.Config, found)
	for _, declared := range table(&s) {
		s.readAnnotation(declared, a, region, found)
	}
	s.markTypos(a.typos, a.svc.Annotations, region.Name)
	if s.ForwardedFor && s.speaksProxyEverywhere() {
		s.malformed[KeyForwardedFor] = true
		s.malformed[KeyProxy] = true
		found.Fail("%s and %s exclude each other: remove one", KeyForwardedFor, KeyProxy)
	}
	for _, key := range s.HeaderKeys() {
		// The Service works without these headers, and an error would freeze it.
		if key != KeyForwardedFor && s.speaksProxyEverywhere() {
			s.ForwardedProto = nil
			s.ForwardedPort = nil
			found.Warn(findings.SettingIgnored, "%s is ignored beside %s: remove one", key, KeyProxy)
		}
	}

	section := fmt.Sprintf("[LoadBalancer %q]", region.Name)
	s.noteIfMissing(KeyFlavor, section, region.Config.FlavorID, region.DefaultConfig.FlavorID)
	s.noteIfMissing(KeyZone, section, region.Config.AvailabilityZone, region.DefaultConfig.AvailabilityZone)
	s.noteIfMissing(KeyTLS, section, region.Config.DefaultTLSContainerRef, region.DefaultConfig.DefaultTLSContainerRef)
	if err := s.Require(KeyTLS); err != nil {
		s.malformed[KeyTLS] = true
		found.Add(err)
	}
	s.Networks = s.mergeNetworks(region, found)

	s.readPortLists(a.svc, found)
	if region.Config.Internal { // No annotation can override this key.
		s.fromManifest[KeyInternal] = s.fromManifest[KeyInternal] && s.Internal
		s.Internal = true
		delete(s.malformed, KeyInternal)
	}
	s.Drain = s.Drain || region.Config.Drain // Nor this one.
	if s.malformed[KeyKeepFloatingIP] {      // A released address cannot be had back.
		s.KeepFloatingIP = true
	}
	if published := a.svc.Status.LoadBalancer.Ingress; s.malformed[KeyIngressHostname] && len(published) > 0 {
		s.Config.EnableIngressHostname = slices.ContainsFunc(published, func(i corev1.LoadBalancerIngress) bool {
			return strings.HasSuffix(i.Hostname, "."+s.HostnameSuffix())
		})
	}
	if s.malformed[KeyHostname] {
		otherRegions := slices.DeleteFunc(slices.Clone(a.regionNames), func(name string) bool { return name == region.Name })
		s.Hostname = publishedHostname(a.svc, otherRegions, s.HostnameSuffix())
	}
	return s
}

// fromConfig returns the settings of a Service that has no annotations.
func fromConfig(c config.LoadBalancer, found *findings.Findings) Settings {
	s := Settings{
		Config:               c,
		MemberRegions:        c.MemberRegions,
		Publish:              cmp.Or(c.Publish, config.PublishHealthy),
		DrainNodes:           !c.NeverDrainNodes,
		ReleaseDelay:         ptr.Deref(c.ReleaseDelay, 10*time.Minute),
		FlavorID:             ptr.Deref(c.FlavorID, ""),
		Zone:                 ptr.Deref(c.AvailabilityZone, ""),
		Method:               c.Method,
		ConnectionLimit:      -1,
		TimeoutClientData:    50000,
		TimeoutMemberData:    50000,
		TimeoutMemberConnect: 5000,
		TLSRef:               ptr.Deref(c.DefaultTLSContainerRef, ""),
		MetricsPort:          9100,
		Monitor:              c.CreateMonitor,
		Probe: lbaas.MonitorSettings{
			Enabled:        true,
			Delay:          cmp.Or(int(c.MonitorDelay/time.Second), 5),
			Timeout:        cmp.Or(int(c.MonitorTimeout/time.Second), 3),
			MaxRetries:     cmp.Or(c.MonitorMaxRetries, 1),
			MaxRetriesDown: cmp.Or(c.MonitorMaxRetriesDown, 3),
		},
		set:          map[string]bool{},
		malformed:    map[string]bool{},
		fromManifest: map[string]bool{},
		missing:      map[string]error{},
	}
	if selector := labelSelector(&s.NodeSelector); !selector.set(c.NodeSelector) {
		s.malformed[KeyNodeSelector] = true
		found.Fail("[LoadBalancer] node-selector is %q: it must be %s", c.NodeSelector, selector.allowed)
	}
	return s
}

// readAnnotation reads the form with the region's suffix if there is one, and else the plain form.
func (s *Settings) readAnnotation(a annotation, from Annotations, region Region, found *findings.Findings) {
	values := from.values
	key := a.key + "." + region.Name
	text, present := values[key]
	inherits := text == "" && a.value.emptyInherits
	if !present || inherits || a.is(wholeService) {
		key = a.key
		if text, present = values[key]; !present {
			return
		}
		if a.is(regionBound) && !region.IsHome {
			if text != "" {
				s.malformed[a.key] = true
				found.Fail("%s holds only in the Service's home region: set %s.%s too, empty if need be", Display(key), key, region.Name)
			}
			return
		}
	}

	switch {
	case a.value.set(text):
		s.set[a.key] = true
		s.fromManifest[a.key] = !from.isDefault[key]
	case text == "": // If the type has no empty value, empty text means unset.
	default:
		s.malformed[a.key] = true
		reason := findings.AnnotationInvalid
		if a.key == KeyMethod {
			reason = findings.MethodUnknown
		}
		found.Warn(reason, "%s is %q, and is ignored: it must be %s", Display(key), text, a.value.allowed)
	}
}

// noteIfMissing prepares the error of Require, if the default region has a value
// for a config key and neither this region nor an annotation has.
func (s *Settings) noteIfMissing(key, section string, own, ofDefaultRegion *string) {
	if own == nil && ptr.Deref(ofDefaultRegion, "") != "" && !s.set[key] {
		s.missing[key] = fmt.Errorf("%s is set for the default region only: set it in %s too, empty if need be", path.Base(key), section)
	}
}
