package config

import (
	"bytes"
	"regexp"
)

// limit is the most of something that one load may have, in all its files together.
type limit struct {
	most int
	// refusal names the limit and the remedy.
	refusal string
}

// These limits keep a load cheap. TestLoadingIsCheapOrRefused has the costliest inputs.
var (
	fileBytes = limit{maxFileSize, "the file is larger than 1 MiB, with those read before it; check that it is the right one"}
	fileItems = limit{30_000, "there are more than 30,000 lines and YAML items; remove the comments and entries that the cluster does not need"}

	// A small file can ask for much work, because each region gets its own copy of the settings that regions share.
	settingCount = limit{15_000, "there are more than 15,000 settings, counting a shared one once for each region; " +
		"remove the regions, classes and entries that the cluster does not use"}
	settingBytes = limit{2 << 20, "there are more than 2 MiB of names and values, counting a shared one once for each region; " +
		"shorten the longest, or list fewer regions"}

	// Each unknown key is compared with all known ones, to suggest a spelling.
	unknownKeys = limit{3000, "there are more than 3,000 unknown keys, unknown sections and unreadable lines; correct or remove them"}

	// Three bytes, such as \pL, can stand for all of Unicode's letters.
	regexpBytes = limit{4 << 10, "there are more than 4 KiB of regular expressions; shorten them, or use globs"}
	// To ignore case, the parser looks at each character of a range, which can take 5 ms.
	wideRanges = limit{25, `there are more than 25 ranges beyond ASCII in regular expressions; use a class such as \pL, or a glob`}
)

// wideRange finds the end of a range of characters that may go beyond ASCII.
var wideRange = regexp.MustCompile(`-(\\x|[^[:ascii:]])`)

// count adds n towards a limit. It returns false once the load is over any limit, and the caller then leaves its work undone.
func (l *loader) count(lim *limit, n int, at place) bool {
	if l.counts == nil {
		l.counts = map[*limit]int{}
	}
	l.counts[lim] += n
	if l.counts[lim] > lim.most && l.refusal == nil {
		if at.line > 0 { // What looks like a key may be part of a secret.
			at = place{file: at.file, line: at.line}
		}
		l.refusal.add(at, nil, "%s", lim.refusal)
	}
	return l.refusal == nil
}

// countSettings counts n settings, whose names and values have size bytes in all.
func (l *loader) countSettings(n, size int, at place) bool {
	return l.count(&settingCount, n, at) && l.count(&settingBytes, size, at)
}

// yamlItems counts lines and items before a file is parsed. Each node or comment that the parser keeps needs one of these marks.
func yamlItems(data []byte) (n int) {
	for _, mark := range []string{"\n", "\r", ",", ":", "?", "[", "{", "- ", "-\t", "\u0085", "\u2028", "\u2029"} {
		n += bytes.Count(data, []byte(mark))
	}
	return n
}
