package config

import "unicode"

// warnOfInvisible names the first character of a value that an editor does not show, such as the no-break space
// that comes with text from a web page. Warnings follow a load's errors, so this also explains those. It is not for secrets.
func (l *loader) warnOfInvisible(at place, value string) {
	for i, r := range []rune(value) {
		if isPlainSpace := r == '\t' || r == '\n' || r == '\r'; !unicode.IsPrint(r) && !isPlainSpace {
			l.warnings.add(at, nil, "character %d of the value is the invisible %U (%+q); unless that is meant, type the value anew", i+1, r, r)
			return
		}
	}
}
