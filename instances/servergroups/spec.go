package servergroups

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Policy says where Nova puts the members of a group.
type Policy string

// Nova's policies. A server that would break a hard one ends in ERROR, with the
// fault "No valid host was found". The soft ones need microversion 2.15, and are
// one weight among the scheduler's, which others can outvote.
const (
	SoftAntiAffinity Policy = "soft-anti-affinity" // on different hosts, if Nova sees fit
	AntiAffinity     Policy = "anti-affinity"      // on different hosts
	SoftAffinity     Policy = "soft-affinity"      // on one host, if Nova sees fit
	Affinity         Policy = "affinity"           // on one host
)

// Spec describes a group. Nova cannot change one once it is made.
type Spec struct {
	// Owner is whom the group is made for, such as a cluster's namespace and name. It must be unique in the
	// project. [List] and [DeleteOwned] find the group by it, and never find one that was made without.
	Owner string
	// Name tells the owner's groups apart. Nova shows the group as regionstack:OWNER:NAME, in at
	// most 255 characters. Without an Owner, Name is Nova's name for the group.
	Name string
	// Existing asks for a group that someone else has made, whatever its policy. Name is then Nova's
	// name for it. Such a group is never created, and does not become the Owner's.
	Existing bool
	// Policy defaults to SoftAntiAffinity.
	Policy Policy
	// MaxServersPerHost lets so many members of an AntiAffinity group share a
	// host. Zero means one, and more than one needs microversion 2.64.
	MaxServersPerHost int
}

// maxName is Nova's limit, in characters.
const maxName = 255

// isNameText reports whether Nova takes text as a name, apart from its length.
func isNameText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl) && text == strings.TrimSpace(text)
}

func (s Spec) validate() error {
	length := utf8.RuneCountInString(s.novaName())
	switch {
	case s.Name == "", !isNameText(s.Name):
		return fmt.Errorf("%w: give it a Name of 1 to %d printable characters, with no space at either end", ErrInvalid, maxName)
	case !isNameText(s.Owner):
		return fmt.Errorf("%w: the Owner is %+q; use printable characters, with no space at either end", ErrInvalid, s.Owner)
	case length > maxName:
		return fmt.Errorf("%w: its name in Nova would have %d characters, and Nova allows %d: shorten the Owner or the Name", ErrInvalid, length, maxName)
	case s.Existing && (s.Policy != "" || s.MaxServersPerHost != 0):
		return fmt.Errorf("%w: an Existing group is taken as it is; leave Policy and MaxServersPerHost out", ErrInvalid)
	case !s.Existing && s.Owner == "" && specNamed(s.Name).Owner != "":
		return fmt.Errorf("%w: a Name of the form %sOWNER:NAME would pass for that owner's; set Owner, or use another Name", ErrInvalid, ownedPrefix)
	case !slices.Contains([]Policy{"", SoftAntiAffinity, AntiAffinity, SoftAffinity, Affinity}, s.Policy):
		return fmt.Errorf("%w: Policy is %q; use %s, %s, %s or %s", ErrInvalid, s.Policy, SoftAntiAffinity, AntiAffinity, SoftAffinity, Affinity)
	case s.MaxServersPerHost < 0, s.MaxServersPerHost > 0 && s.Policy != AntiAffinity:
		return fmt.Errorf("%w: MaxServersPerHost is %d; leave it out, or use a positive number with the Policy %s",
			ErrInvalid, s.MaxServersPerHost, AntiAffinity)
	}
	return nil
}

// normal makes specs that mean the same equal.
func (s Spec) normal() Spec {
	s.Policy = cmp.Or(s.Policy, SoftAntiAffinity)
	if s.MaxServersPerHost == 1 {
		s.MaxServersPerHost = 0
	}
	return s
}

func (s Spec) placement() string {
	if s.MaxServersPerHost > 0 {
		return fmt.Sprintf("%s with %d servers a host", s.Policy, s.MaxServersPerHost)
	}
	return string(s.Policy)
}
