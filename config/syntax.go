package config

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/gcfg.v1/scanner"
	"gopkg.in/gcfg.v1/token"
)

// statement is a section header or a key, with names as they are written.
// gcfg's own reader would not do: it loses lines and the order of sections, and
// stops at the first fault.
type statement struct {
	place
	header bool
	// bare says that no "=" follows the key.
	bare bool
	// raw is the value as it is written, and value what that stands for.
	raw, value string
	// comment is what follows the value, if it ends in a comment, blanks included.
	comment string
	// fault says what to check if gcfg refuses the statement. It quotes nothing of the file.
	fault string
}

// scan splits src into statements. After a fault it goes on with the next line.
func scan(src []byte) []statement {
	out := make([]statement, 0, bytes.Count(src, []byte("\n"))+1)
	var at place
	for at.line = 1; len(src) > 0; {
		words, size, refused := scanLine(src)
		if len(words) > 0 || refused {
			s := readStatement(at, src[:size], words, refused)
			at.section, at.label = s.section, s.label
			out = append(out, s)
		}
		at.line += bytes.Count(src[:size], []byte("\n"))
		src = src[size:]
	}
	return out
}

// maxWords is the length of the longest valid line: [Section "name"] and a comment.
const maxWords = 5

type word struct {
	kind   token.Token
	text   string
	offset int
}

// scanLine reads the first line of src, with the lines that continue it. Each
// line gets a new scanner, since a fault can leave one in the middle of the next.
func scanLine(src []byte) (words []word, size int, refused bool) {
	file := token.NewFileSet().AddFile("", 1, len(src))
	faultAt := len(src) + 1
	var s scanner.Scanner
	// The scanner's message is not used, since it may quote part of a secret.
	s.Init(file, src, func(p token.Position, _ string) { faultAt = min(faultAt, p.Offset) }, scanner.ScanComments)
	for {
		pos, kind, text := s.Scan()
		offset := file.Offset(pos)
		switch {
		case faultAt <= offset:
			rest, _, _ := bytes.Cut(src[faultAt:], []byte("\n"))
			return words, min(faultAt+len(rest)+1, len(src)), true
		case kind == token.EOL || kind == token.EOF:
			// Any fault lies in the character that the scanner has read ahead.
			return words, min(offset+1, len(src)), false
		}
		if len(words) <= maxWords {
			words = append(words, word{kind, text, offset})
		}
	}
}

const (
	checkEncoding = " (the file must be UTF-8 text, with LF or CRLF)"

	badHeader  = `not a section header; write [Section] or [Section "name"] on a line of its own` + checkEncoding
	badLine    = `not a setting; write key = value, with only letters, digits and "-" in the key, or start a comment with "#"` + checkEncoding
	cutValue   = `the value has a "#" or ";", which starts a comment; put the value in double quotes, or blanks around the comment's sign`
	badQuoting = `the value cannot be read; put it in double quotes on one line, with \" for " and \\ for \` + checkEncoding
)

// intendedKey finds what was meant as the key of a line that gcfg refuses.
var intendedKey = regexp.MustCompile(`^\s*([A-Za-z][\w.-]*)\s*[=:]`)

// readStatement makes sense of one line in the section at.
func readStatement(at place, line []byte, words []word, refused bool) statement {
	s := statement{place: at}
	if last := len(words) - 1; last >= 0 && words[last].kind == token.COMMENT {
		s.comment = string(line[len(bytes.TrimRight(line[:words[last].offset], " \t")):])
		words = words[:last]
	}
	is := func(kinds ...token.Token) bool {
		return !refused && slices.EqualFunc(words, kinds, func(w word, k token.Token) bool { return w.kind == k })
	}
	switch {
	case is(): // only a comment
	case is(token.LBRACK, token.IDENT, token.RBRACK):
		s.header, s.section, s.label = true, words[1].text, ""
	case is(token.LBRACK, token.IDENT, token.STRING, token.RBRACK) && words[2].text != `""`:
		s.header, s.section, s.label = true, words[1].text, unquote(words[2].text)
	case is(token.IDENT):
		s.key, s.bare = words[0].text, true
	case is(token.IDENT, token.ASSIGN, token.STRING):
		s.key, s.raw, s.value = words[0].text, words[2].text, unquote(words[2].text)
	case len(words) > 0 && words[0].kind == token.LBRACK:
		s.header, s.section, s.label = true, "", ""
		s.fault = badHeader
	case len(words) > 1 && words[0].kind == token.IDENT && words[1].kind == token.ASSIGN:
		s.key = words[0].text
		s.fault = badQuoting
	default:
		s.fault = badLine
		if m := intendedKey.FindSubmatch(line); m != nil {
			s.key = string(m[1])
		}
	}
	return s
}

// unquote decodes a string that the scanner has accepted.
var unquote = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n", `\t`, "\t", "\\\n", "", `"`, "").Replace

var wellQuoted = regexp.MustCompile(`^(?:"(?:[^"\\]|\\.)*"|(?:[^"\\]|\\")*)$`)

// startsWithOtherQuote finds the quotation marks of shells and YAML, which are plain text in cloud.conf.
func (s statement) startsWithOtherQuote() bool { return strings.IndexAny(s.raw, "'`") == 0 }

// endsUnquoted reports whether a comment follows a value that no double quote has closed.
func (s statement) endsUnquoted() bool {
	isClosed := strings.HasSuffix(s.raw, `"`) && !strings.HasSuffix(s.raw, `\"`)
	isQuoted := strings.HasPrefix(s.raw, `"`) && wellQuoted.MatchString(s.raw)
	return !s.header && !s.bare && s.comment != "" && !isClosed && !isQuoted
}

// isCut reports whether a comment starts in the middle of a word, as in shop#2.
func (s statement) isCut() bool { return s.endsUnquoted() && strings.IndexAny(s.comment, "#;") == 0 }

var gluedComment = regexp.MustCompile(`^\s*[#;]+[^\s#;]`)

// mayBeCut reports whether a comment starts with a word that may be part of the value, as in "pass #word".
func (s statement) mayBeCut() bool { return s.endsUnquoted() && gluedComment.MatchString(s.comment) }

// mayContinueASecret reports whether a line looks like the rest of a long secret, such as the end of base64.
func (s statement) mayContinueASecret() bool { return s.bare || strings.Trim(s.value, "=") == "" }

// misread says how the syntax has probably changed a secret, if it has.
func (s statement) misread() string {
	quoted := strings.HasPrefix(s.raw, `"`)
	switch {
	case strings.Contains(s.raw, "\n"):
		return "ends in a backslash, which joins the next line to it"
	case s.comment != "" && (!quoted || strings.IndexAny(s.comment, "#;") == 0):
		return `is cut at a "#" or ";", which starts a comment`
	case !wellQuoted.MatchString(s.raw):
		return "holds double quotes, which are dropped"
	case s.startsWithOtherQuote():
		return "starts with a quotation mark that is read as part of it"
	}
	return ""
}
