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
// hostname could be nodeName. It uses only what all of Nova's databases read alike.
func namePattern(nodeName string) string {
	host, _, _ := strings.Cut(nodeName, ".")
	var pattern strings.Builder
	pattern.WriteString("^[-_. ]*") // Nova trims these from both ends.
	for _, c := range host {
		switch {
		case c >= 'a' && c <= 'z':
			fmt.Fprintf(&pattern, "[%c%c]", c, unicode.ToUpper(c))
		case c >= '0' && c <= '9':
			pattern.WriteRune(c)
		default:
			pattern.WriteByte('.')
		}
	}
	if len(host) < maxHostname {
		pattern.WriteString("[-_ ]*([.].*)?$")
	}
	return pattern.String()
}

var blanks = regexp.MustCompile(`[ _]`)

// isHostnameOf reports whether a server of this name may call itself nodeName.
// Nova makes a hostname by lowering the name and putting dashes for blanks and
// underscores, and in newer releases for dots. The guest may then add a domain,
// or drop one.
func isHostnameOf(nodeName, serverName string) bool {
	dotted := blanks.ReplaceAllString(strings.ToLower(serverName), "-")
	short, _, _ := strings.Cut(dotted, ".")
	for _, host := range []string{dotted, strings.ReplaceAll(dotted, ".", "-")} {
		host = strings.Trim(host[:min(len(host), maxHostname)], ".-")
		if nodeName == host || strings.HasPrefix(nodeName, host+".") {
			return true
		}
	}
	return nodeName == dotted || nodeName == short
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
