package placement

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// A placement is stored in three annotations. Users keep them, so the format cannot change:
//
//	placed-in:                  east=ID,west/neutron=ID,edge
//	load-balancer-id:           of the home region; the others have their name as a suffix
//	load-balancer-address:      likewise

const neutronSuffix = "/neutron"

// readEntry reads a region's ID and address. For the home region, the form without a suffix counts too.
func readEntry(svc *corev1.Service, region string, isHome bool) Entry {
	annotations := svc.Annotations
	read := func(key string) string {
		text := annotations[key+"."+region]
		if text == "" && isHome {
			text = annotations[key]
		}
		return strings.TrimSpace(text)
	}
	address, _ := netip.ParseAddr(read(settings.KeyAddress))
	return Entry{Region: region, AnnotatedID: read(settings.KeyID), Address: address, isInStatus: hasServedIn(svc, region)}
}

// annotations returns the annotations that store the placement. There are none until a region is recorded.
func (p *Placement) annotations() map[string]string {
	if !p.HasHome() {
		return nil
	}
	all := map[string]string{}
	var items []string
	anyStored := false
	others := slices.DeleteFunc(p.RegionsByPreference(), func(region string) bool { return region == p.Home() })
	for i, region := range slices.Insert(others, 0, p.Home()) {
		e := p.find(region)
		isHome := i == 0
		suffix := "." + e.Region
		if isHome {
			suffix = ""
		}
		if e.AnnotatedID != "" {
			all[settings.KeyID+suffix] = e.AnnotatedID
		}
		if e.Address.IsValid() {
			all[settings.KeyAddress+suffix] = e.Address.String()
		}
		if e.Stored || isHome {
			items = append(items, e.item())
		}
		anyStored = anyStored || e.Stored
	}
	if !anyStored {
		return nil
	}
	all[settings.KeyPlacedIn] = strings.Join(items, ",")
	return all
}

// item is the entry's part of placed-in.
func (e Entry) item() string {
	item := e.Region
	if e.Neutron {
		item += neutronSuffix
	}
	if e.ServedID != "" {
		item += "=" + e.ServedID
	}
	return item
}

// Changes are edits of annotations, as in a merge patch: a nil value removes the key.
type Changes map[string]*string

// Apply returns a copy of annotations with the changes made.
func (c Changes) Apply(annotations map[string]string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, annotations)
	for key, text := range c {
		if text == nil {
			delete(result, key)
		} else {
			result[key] = *text
		}
	}
	return result
}

// ChangesTo returns the edits that make a Service's annotations store the placement.
func (p *Placement) ChangesTo(annotations map[string]string) Changes {
	want := p.annotations()
	if len(want) == 0 {
		return Changes{}
	}
	changes := Removal(annotations)
	for key, text := range want {
		if have, ok := annotations[key]; ok && have == text {
			delete(changes, key)
		} else {
			changes[key] = &text
		}
	}
	return changes
}

// Removal returns the edits that take the stored placement off a Service.
func Removal(annotations map[string]string) Changes {
	changes := Changes{}
	for key := range Stored(annotations) {
		changes[key] = nil
	}
	return changes
}

// Stored returns those of a Service's annotations that store its placement.
// It counts resync too, which nothing reads, so that the next change removes it.
func Stored(annotations map[string]string) map[string]string {
	stored := map[string]string{}
	for key, text := range annotations {
		name, region, hasSuffix := strings.Cut(strings.TrimPrefix(key, settings.Prefix), ".")
		// We always write a region's ID together with its address. An ID alone is the user's.
		_, hasAddress := annotations[settings.KeyAddress+"."+region]
		switch {
		case !strings.HasPrefix(key, settings.Prefix):
		case key == settings.KeyPlacedIn, key == settings.KeyID, key == settings.KeyResync, settings.Prefix+name == settings.KeyAddress:
			stored[key] = text
		case settings.Prefix+name == settings.KeyID && hasSuffix && hasAddress:
			stored[key] = text
		}
	}
	return stored
}
