package instances

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/regionstack/regionstack/regions"
)

const maxHostname = 63

// namePattern returns a filter for Nova that lets through every server whose
// hostname could be nodeName. The filter is a regular expression that Nova's
// database evaluates, so it uses only syntax that all databases share.
func namePattern(nodeName string) string {
	const gap = "[^0-9A-Za-z]*" // In a hostname, Nova drops these characters or turns them into dashes.
	host, _, _ := strings.Cut(nodeName, ".")
	var pattern strings.Builder
	pattern.WriteString("^" + gap)
	for _, c := range host[:min(len(host), maxHostname)] {
		switch {
		case c >= 'a' && c <= 'z':
			fmt.Fprintf(&pattern, "[%c%c]%s", c, unicode.ToUpper(c), gap)
		case c >= 'A' && c <= 'Z', c >= '0' && c <= '9':
			fmt.Fprintf(&pattern, "%c%s", c, gap)
		}
	}
	// Nova cuts long names, so the pattern for a long hostname must allow any ending.
	if len(host) < maxHostname/2 {
		pattern.WriteString("([.].*)?$")
	}
	return pattern.String()
}

var (
	blanks        = regexp.MustCompile(`[ _]`)
	notInHostname = regexp.MustCompile(`[^a-z0-9.-]`)
)

// isHostnameOf reports whether a server of this name may call itself nodeName.
// To make a hostname, Nova cuts the name to 63 characters and makes it lower case.
// It turns blanks and underscores into dashes, in newer releases dots too, and
// drops other punctuation. The guest may then add a domain, or drop one.
func isHostnameOf(nodeName, serverName string) bool {
	clean := func(name string) string {
		return notInHostname.ReplaceAllString(blanks.ReplaceAllString(strings.ToLower(name), "-"), "")
	}
	cut := clean(serverName[:min(len(serverName), maxHostname)])
	for _, host := range []string{cut, strings.ReplaceAll(cut, ".", "-")} {
		host = strings.Trim(host, ".-")
		if nodeName == host || strings.HasPrefix(nodeName, host+".") {
			return true
		}
	}
	whole := clean(serverName)
	short, _, _ := strings.Cut(whole, ".")
	return nodeName == whole || nodeName == short
}

// pickByName returns the one server that has the Node's name, or else the one
// whose hostname it is.
func pickByName(nodeName string, servers []server) (*server, error) {
	matches := slices.DeleteFunc(slices.Clone(servers), func(s server) bool { return s.Name != nodeName })
	if len(matches) == 0 {
		matches = slices.DeleteFunc(servers, func(s server) bool { return !isHostnameOf(nodeName, s.Name) })
	}
	switch len(matches) {
	case 0:
		return nil, regions.ErrNotFound
	case 1:
		return &matches[0], nil
	}
	return nil, fmt.Errorf("%w: servers %s and %s both fit", regions.ErrAmbiguous, matches[0].ID, matches[1].ID)
}
