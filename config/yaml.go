package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxDepth = 32
	// maxMarks bounds the tree that the parser builds, at some 200 bytes a node.
	maxMarks = 100_000

	tooDeep = "the file is nested deeper than 32 levels; check that it is the right one"
	quoteIt = "put the value in single quotes, with '' for '"
)

// setting is a value in YAML, or a variable. The key of its place is its whole path.
type setting struct {
	place
	// name is the last part of that path, as it is written.
	name string
	node *yaml.Node
	// commented says that a comment follows the value.
	commented bool
}

func (s setting) null() bool {
	return s.node == nil || s.node.Kind == yaml.ScalarNode && s.node.Tag == "!!null"
}

// child returns a node within s.
func (s setting) child(name string, line int, n *yaml.Node) setting {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	at := place{file: s.file, key: strings.TrimPrefix(s.key+"."+name, ".")}
	if s.line > 0 { // a source without lines gives none
		at.line = line
	}
	return setting{at, name, n, n.LineComment != ""}
}

// readYAML returns the root of a file of YAML or JSON.
func (l *loader) readYAML(name string, data []byte) (setting, bool) {
	root := setting{place: place{file: name, line: 1}}
	fail := func(line int, text string) (setting, bool) {
		l.faults.add(place{file: name, line: line}, nil, "%s", text)
		return root, false
	}
	marks := 0
	for _, mark := range []string{",", ":", "?", "[", "{", "- ", "-\t", "-\r", "-\n"} {
		marks += bytes.Count(data, []byte(mark))
	}
	if marks > maxMarks {
		return fail(0, "the file has more than 100,000 keys, items and brackets; check that it is the right one")
	}

	decoder := yaml.NewDecoder(bytes.NewReader(respellJSON(data)))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, true
		} else if err != nil {
			return fail(explainYAML(err, data))
		}
		switch n := document.Content[0]; {
		case setting{node: n}.null():
		case root.node != nil:
			return fail(n.Line, `a second document starts here; remove the "---", and put all entries under one clouds key`)
		default:
			if fault := measure(n, 0, new(maxFileSize)); fault != "" {
				return fail(0, fault)
			}
			root.node = n
		}
	}
}

// measure says which limit n breaks, if any, once its aliases are expanded. It
// builds nothing, and a cycle counts as too deep.
func measure(n *yaml.Node, depth int, budget *int) (fault string) {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	*budget -= max(len(n.Value), 1)
	if *budget < 0 {
		return "the file expands through aliases to more than 1 MiB; use fewer of them"
	}
	if n.Kind != yaml.ScalarNode && depth >= maxDepth {
		return tooDeep
	}
	for _, child := range n.Content {
		if fault = measure(child, depth+1, budget); fault != "" {
			break
		}
	}
	return fault
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// respellJSON rewrites what JSON has and the YAML parser lacks: "\/", surrogate
// pairs, and tabs at the top level. Lines stay where they are.
func respellJSON(data []byte) []byte {
	if !json.Valid(data) {
		return data
	}
	return jsonString.ReplaceAllFunc(bytes.ReplaceAll(data, []byte("\t"), []byte(" ")), func(quoted []byte) []byte {
		var s string
		_ = json.Unmarshal(quoted, &s) // it is valid
		return strconv.AppendQuote(nil, s)
	})
}

var (
	yamlError     = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)'`)
	// slips are likely causes of an error that the parser's own words would not lead to.
	slips = []struct {
		pattern *regexp.Regexp
		text    string
	}{
		{regexp.MustCompile(`(?m)^ *[\t\x{a0}][\t\x{a0} ]*[^\s#]`),
			"the line is indented with a tab or a no-break space, which YAML forbids; indent with spaces"},
		{regexp.MustCompile(`(?m)^[ -]*[\w-]+:\x{a0}`), "a no-break space follows the colon; type a plain one"},
		{regexp.MustCompile("(?m)^```"), "the line is a Markdown fence; remove it"},
	}
)

// explainYAML words an error of the parser. Only that about an anchor quotes the file.
func explainYAML(err error, data []byte) (line int, text string) {
	lineAt := func(offset int) int { return 1 + bytes.Count(data[:max(offset, 0)], []byte("\n")) }
	m := yamlError.FindStringSubmatch(err.Error())
	line, _ = strconv.Atoi(m[1])
	if anchor := unknownAnchor.FindStringSubmatch(m[2]); anchor != nil {
		return lineAt(bytes.Index(data, []byte("*"+anchor[1]))), `a value starts with "*", but names no anchor; ` + quoteIt
	}
	switch {
	case strings.Contains(m[2], "max depth"):
		return line, tooDeep
	case strings.Contains(m[2], "UTF-8"), strings.Contains(m[2], "control characters"):
		return line, "the file is not UTF-8 text; save it as UTF-8"
	}
	for _, slip := range slips {
		if at := slip.pattern.FindIndex(data); at != nil {
			return lineAt(at[0]), slip.text
		}
	}
	return line, "not YAML (" + m[2] + "); check the indentation here and below, and if a value holds punctuation, " + quoteIt
}

// fields returns the values of a mapping, with merges resolved. Of two with the
// same name, the later one counts.
func (l *loader) fields(s setting) []setting {
	if s.null() {
		return nil
	}
	if s.node.Kind != yaml.MappingNode {
		l.faults.add(s.place, nil, `is not a mapping; write its keys below it, indented, each as "key: value"`)
		return nil
	}
	var merged, own []setting
	seen := map[string]bool{}
	for pair := range slices.Chunk(s.node.Content, 2) {
		key := s.child("", 0, pair[0]).node
		value := s.child(key.Value, pair[0].Line, pair[1])
		if key.Tag == "!!merge" {
			for _, from := range slices.Backward(value.items()) {
				from.key = s.key
				merged = append(merged, l.fields(from)...)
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
	return append(merged, own...)
}

// items returns the items of a list, or else s as the only one.
func (s setting) items() []setting {
	switch {
	case s.null():
		return nil
	case s.node.Kind != yaml.SequenceNode:
		return []setting{s}
	}
	var out []setting
	for i, n := range s.node.Content {
		out = append(out, s.child(strconv.Itoa(i), n.Line, n))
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
	if n == nil {
		return ""
	}
	isSecret := isSecretKey(normalKey(s.name))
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
		if strings.TrimFunc(n.Value, func(r rune) bool { return r == '\n' || invisible(r) }) != n.Value {
			l.warnings.add(s.place, nil, "the value starts or ends with a line break or an invisible character; type it again")
		}
		if strings.IndexAny(n.Value, "‘“") == 0 {
			l.warnings.add(s.place, nil, "the value starts with a curly quotation mark that is read as part of it; %s", quoteIt)
		}
		return n.Value
	}
	return ""
}
