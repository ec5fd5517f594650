package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"

	"go.yaml.in/yaml/v3"
)

const (
	maxDepth = 32

	notYAML = "not YAML, at or before this line; indent with plain spaces, put a value that holds punctuation in single quotes, " +
		"and check that the file is UTF-8 text"
)

// readYAML returns the root of a file of YAML or JSON.
func (l *loader) readYAML(name string, data []byte) (setting, bool) {
	root := setting{place: place{file: name, line: 1}}
	fail := func(line int, text string) (setting, bool) {
		l.faults.add(place{file: name, line: line}, nil, "%s", text)
		return root, false
	}
	if !l.count(&fileItems, yamlItems(data), place{file: name}) {
		return root, false
	}
	data = respellJSON(data)
	documents, err := parseYAML(data)
	if err != nil {
		// The parser's message is not shown, since it may quote part of a secret.
		return fail(firstBadLine(data, err), notYAML)
	}
	if len(documents) > 1 {
		return fail(documents[1].Line, `a second document starts here; remove the "---", and put all entries under one clouds key`)
	}
	if len(documents) == 1 {
		if line, fault := measure(documents[0], 0, new(maxFileSize)); fault != "" {
			return fail(line, fault)
		}
		root.node = documents[0]
	}
	return root, true
}

// parseYAML returns the documents that are not empty.
func parseYAML(data []byte) (documents []*yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if top := (setting{node: document.Content[0]}); !top.null() {
			documents = append(documents, top.node)
		}
	}
}

// firstBadLine finds the line of a parser's error, which has no field for it. That is the last line of the
// shortest beginning of the file that gives the same error. The search parses no more than a
// file may hold, so a very large file may get a later line.
func firstBadLine(data []byte, fault error) int {
	var items, size int
	lines := slices.Collect(bytes.Lines(data))
	return 1 + sort.Search(len(lines)-1, func(last int) bool {
		beginning := bytes.Join(lines[:last+1], nil)
		items, size = items+yamlItems(beginning), size+len(beginning)
		if items > fileItems.most || size > fileBytes.most {
			return false
		}
		_, err := parseYAML(beginning)
		return err != nil && err.Error() == fault.Error()
	})
}

// measure says which limit n breaks, if any, once its aliases are expanded, and on which line. It
// builds nothing, and a cycle counts as too deep.
func measure(n *yaml.Node, depth int, bytesLeft *int) (line int, fault string) {
	if n.Kind == yaml.AliasNode {
		_, fault = measure(n.Alias, depth, bytesLeft)
		return n.Line, fault
	}
	*bytesLeft -= max(len(n.Value), 1)
	if *bytesLeft < 0 {
		return n.Line, "the file expands through aliases to more than 1 MiB; use fewer of them"
	}
	if n.Kind != yaml.ScalarNode && depth >= maxDepth {
		return n.Line, "the file is nested deeper than 32 levels; check that it is the right one"
	}
	for _, child := range n.Content {
		if line, fault = measure(child, depth+1, bytesLeft); fault != "" {
			break
		}
	}
	return line, fault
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
