package config

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const quoteIt = "put the value in single quotes, with '' for '"

// setting is a value in YAML, or a variable. The key of its place is its whole path.
type setting struct {
	place
	// name is the last part of that path, as it is written.
	name string
	// parent is the path without that last part.
	parent string
	node   *yaml.Node
	// commented says that a comment follows the value.
	commented bool
	rank      rank
}

func (s setting) ranked(r rank) setting {
	s.rank = r
	return s
}

func (s setting) null() bool {
	return s.node == nil || (s.node.Kind == yaml.ScalarNode && s.node.Tag == "!!null")
}

// empty reports whether s is null, or an empty text.
func (s setting) empty() bool {
	return s.null() || (s.node.Kind == yaml.ScalarNode && s.node.Value == "")
}

// child returns a node within s.
func (s setting) child(name string, line int, n *yaml.Node) setting {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	at := place{file: s.file, key: strings.TrimPrefix(fmt.Sprintf("%s.%.80s", s.key, name), ".")}
	if s.line > 0 { // a source without lines gives none
		at.line = line
	}
	return setting{place: at, name: name, parent: s.key, node: n, commented: n.LineComment != ""}
}

// fields returns the values of a mapping, with merges resolved. Of two with the
// same name, the later one counts.
func (l *loader) fields(s setting) []setting { return l.appendFields(nil, s) }

func (l *loader) appendFields(out []setting, s setting) []setting {
	if s.null() {
		return out
	}
	if s.node.Kind != yaml.MappingNode {
		l.faults.add(s.place, nil, `is not a mapping; write its keys below it, indented, each as "key: value"`)
		return out
	}
	var own []setting
	seen := map[string]bool{}
	for pair := range slices.Chunk(s.node.Content, 2) {
		key := s.child("", 0, pair[0]).node
		value := s.child(key.Value, pair[0].Line, pair[1])
		if !l.countSettings(1, len(key.Value)+len(value.node.Value), value.place) {
			return nil
		}
		if key.Tag == "!!merge" {
			for _, from := range slices.Backward(l.items(value)) {
				from.key = s.key
				out = l.appendFields(out, from)
			}
			continue
		}
		if seen[key.Value] && plainName.MatchString(key.Value) {
			l.warnings.add(value.place, nil, "is repeated, and only the last one counts; remove the others")
		}
		seen[key.Value] = true
		value.commented = value.commented || key.LineComment != ""
		own = append(own, value)
	}
	return append(out, own...)
}

// items returns the items of a list, or else s as the only one.
func (l *loader) items(s setting) []setting {
	switch {
	case s.null():
		return nil
	case s.node.Kind != yaml.SequenceNode:
		return []setting{s}
	}
	var out []setting
	for i, n := range s.node.Content {
		item := s.child(strconv.Itoa(i), n.Line, n)
		if !l.countSettings(1, len(item.node.Value), item.place) {
			return nil
		}
		out = append(out, item)
	}
	return out
}

var (
	// plainName is a key that is safe to show: "password:hunter2" is a key too.
	plainName = regexp.MustCompile(`^[A-Za-z][\w-]{0,62}$`)
	// foldedSecret is the line of a secret that has become part of the value above it.
	foldedSecret = regexp.MustCompile(`(?i)\s[\w-]*(password|secret|token)\s*[:=]`)
)

// text returns a scalar as it is written, so that 007 stays 007.
func (l *loader) text(s setting) string {
	n := s.node
	if n == nil || l.refusal != nil {
		return ""
	}
	isSecret := isSecretKey(normalKey(s.name))
	if !isSecret {
		l.warnOfInvisible(s.place, n.Value)
	}
	const quoted = yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle
	if isSecret && s.commented && n.Style&quoted == 0 {
		l.warnings.add(s.place, nil, `the value is cut at a "#", which starts a comment; %s`, quoteIt)
	}
	switch {
	case n.Kind != yaml.ScalarNode:
		l.faults.add(s.place, nil, "is a list or a mapping, where text is meant; %s", quoteIt)
	case n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str", n.Anchor != "" && n.Value == "" && n.Style&quoted == 0:
		l.faults.add(s.place, nil, `starts with "!" or "&", which YAML takes for a tag or an anchor; %s`, quoteIt)
	case !isSecret && n.Style&quoted == 0 && foldedSecret.MatchString(n.Value):
		l.faults.add(s.place, nil, `runs on into the line of a secret; indent that as "key: value", with a blank after the colon`)
	case s.null():
	default:
		if strings.Trim(n.Value, "\n") != n.Value {
			l.warnings.add(s.place, nil, "the value starts or ends with a line break; write it on the line of its key")
		}
		return n.Value
	}
	return ""
}
