package config

import (
	"errors"
	"strings"
)

// file is a cloud.conf whose keys are known, but not yet given to regions.
type file struct {
	*loader
	// blocks are in the order of their first headers.
	blocks []*block
	byName map[[2]string]*block
	// shapeless says that the regions are unknown, since a header is broken, missing or unread.
	shapeless bool

	blockStorage map[string]string
	// extra holds the unknown keys under the headers of the file, if they are kept.
	extra ExtraKeys
	// clouds holds each clouds.yaml that a section asks for, by clouds-file.
	clouds map[string]*clouds
}

// block is all that is written under one header, however often that is repeated.
type block struct {
	place
	// keys holds the statements of each known key, in order. Those with a
	// fault are there too, so that their keys are not also reported as missing.
	keys map[string][]statement
	// settings and size are what each further region that shares the block counts towards the limits.
	settings, size int
}

// block returns an empty block if the file has no such header.
func (f *file) block(section, label string) *block {
	if b, ok := f.byName[[2]string{section, label}]; ok {
		return b
	}
	return &block{place: place{section: section, label: label}, keys: map[string][]statement{}}
}

// readFile sorts statements into blocks, and checks each by itself.
func (l *loader) readFile(statements []statement) *file {
	f := &file{loader: l, byName: map[[2]string]*block{}, clouds: map[string]*clouds{}}
	known := new(draft).schema()
	var current *block // nil outside the sections that we know
	var secretBefore *statement
	for i, s := range statements {
		sec, _ := known.section(s.section)
		k, isKnown := sec.key(strings.ReplaceAll(s.key, "_", "-"))
		if !f.countStatement(s, k, current) {
			f.shapeless = true
			break
		}
		switch {
		case s.header:
			current = f.open(s, known)
		case s.key == "" && s.fault == "":
			continue
		case s.section == "" && s.fault == "":
			if !f.shapeless {
				f.faults.add(place{line: s.line}, nil, "a key comes before any section; start with a header such as [Global]")
			}
			f.shapeless = true
		case isKnown:
			current.keys[k.name] = append(current.keys[k.name], f.check(s, sec, k))
		case s.fault == "" && guardMeant(s, known, f.opts.KeepExtraKeys) != "":
			f.refuseNearMiss(s, known)
		case sec.name == secBlockStorage && s.fault == "" && !known.claims(s.key):
			f.carry(s)
		case s.fault != "" || sec.name != "":
			f.unknownKey(s, known, secretBefore)
		case f.opts.KeepExtraKeys:
			f.count(&unknownKeys, 1, s.place)
			f.keepExtra(s, known)
		case !s.mayContinueASecret():
			f.noteUnknown(s.place)
		}
		switch {
		case k.is(secret):
			secretBefore = &statements[i]
		case isKnown || s.header:
			secretBefore = nil
		case s.key == "" && secretBefore == nil: // The line cannot be read, so it may hold a secret.
			secretBefore = &statement{place: place{key: "the line before"}}
		}
	}
	return f
}

// countStatement counts a statement towards the limits, and adds it to the totals of the block that it is in, if any.
func (f *file) countStatement(s statement, k key, in *block) bool {
	if !s.header && s.key == "" && s.fault == "" {
		return true // only a comment
	}
	n, size := 1, len(s.section)+len(s.label)+len(s.key)+len(s.value)
	if k.name == "regions" || k.name == "address-sort-order" {
		for range strings.FieldsFuncSeq(s.value, separatesItems) {
			n++
		}
	}
	if expr, ok := subnetRegexp(s.value); ok && k.name == "floating-subnet" && f.count(&regexpBytes, len(expr), s.place) {
		f.count(&wideRanges, len(wideRange.FindAllString(expr, -1)), s.place)
	}
	if in != nil && !s.header && k.name != "regions" { // The list of regions is read only once.
		in.settings += n
		in.size += size
	}
	return f.countSettings(n, size, s.place)
}

const joinsSecret = "ends in a backslash, which joins a secret's line to it; remove the backslash"

// carry keeps a key of [BlockStorage].
func (f *file) carry(s statement) {
	switch {
	case swallowsSecret(s.raw):
		f.faults.add(s.place, nil, joinsSecret)
	case s.label != "":
		f.warnings.add(s.place, nil, "is ignored: Cinder CSI has one such section for all regions; move it to [%s]", secBlockStorage)
	default:
		if f.blockStorage == nil {
			f.blockStorage = map[string]string{}
		}
		if s.bare {
			s.value = "true"
		}
		f.blockStorage[strings.ToLower(s.key)] = s.value
	}
}

// open returns the block that a header starts or continues, if its section is known.
func (f *file) open(header statement, known schema) *block {
	sec, ok := known.section(header.section)
	switch {
	case header.fault != "":
		f.faults.add(header.place, nil, "%s", header.fault)
		f.shapeless = true
		return nil
	case !ok:
		f.count(&unknownKeys, 1, header.place)
		advice, near := known.adviseSection(header.section)
		if f.opts.KeepExtraKeys {
			f.keepExtra(header, known)
		}
		f.warnUnknown(header.place, "section", advice, near)
		return nil
	}
	b := f.block(sec.name, header.label)
	if b.line == 0 {
		b.line = header.line
		f.blocks = append(f.blocks, b)
		f.byName[[2]string{b.section, b.label}] = b
	}
	return b
}

// check tries a statement on a scratch value, and returns it with its fault, if any.
func (f *file) check(s statement, sec section, k key) statement {
	s.section = sec.name
	isReplaced := k.name == "ca-file" && f.replacesCAFile()
	namesFile := k.is(leadsToFile) && s.value != "" && !isReplaced
	switch {
	case s.fault != "" && !strings.EqualFold(s.key, k.name):
		s.fault = "is not a valid key; write " + k.name
	case s.fault != "":
	case namesFile && f.forbidsFiles():
		s.fault = f.fileFault()
	case s.isCut(), k.is(secret) && s.mayBeCut():
		s.fault = cutValue
	case k.is(clusterWide) && s.label != "":
		s.fault = "holds for the whole cluster; move it to [" + sec.name + "]"
	case !k.is(secret) && swallowsSecret(s.raw):
		// The value would carry the secret into messages and labels.
		s.fault = joinsSecret
	default:
		if err := k.value.set(s); errors.As(err, new(doubt)) {
			f.warnings.add(s.place, nil, "%v", err)
		} else if err != nil {
			s.fault = err.Error()
		}
	}
	if !k.is(secret) && s.fault != joinsSecret {
		f.warnOfInvisible(s.place, s.value)
	}
	if !k.is(secret) && s.startsWithOtherQuote() {
		f.warnings.add(s.place, nil, "the value starts with a quotation mark that is read as part of it; use double quotes")
	}
	if s.fault != "" {
		f.faults.add(s.place, nil, "%s", s.fault)
	} else if k.is(secret) {
		if how := s.misread(); how != "" {
			f.warnings.add(s.place, nil, `the value %s; put all of it in double quotes, with \" for " and \\ for \`, how)
		}
	}
	return s
}

func swallowsSecret(raw string) bool {
	_, joined, _ := strings.Cut(raw, "\n")
	for line := range strings.Lines(joined) {
		name, _, _ := strings.Cut(line, "=")
		if k, _ := globalSection.key(strings.TrimSpace(name)); k.is(secret) {
			return true
		}
	}
	return false
}

// unknownKey reports a line that sets no known key. After a secret, such a line
// may be the rest of that secret, and then its text is not shown.
func (f *file) unknownKey(s statement, known schema, secretBefore *statement) {
	f.count(&unknownKeys, 1, s.place)
	advice, near := known.adviseKey(s.section, s.key)
	if secretBefore != nil {
		onlyPadding := strings.Trim(s.value, "=") == "" // as at the end of base64
		if s.bare || !near && (onlyPadding || secretBefore.raw == "") {
			s.key = ""
			advice = "if it is part of " + secretBefore.key + ", put all of that on one line"
		}
	}
	switch {
	case s.fault == "" && s.key == "":
		f.noteUnknown(s.place)
		f.warnings.add(s.place, nil, "unknown key, which is ignored; %s", advice)
	case s.fault == "":
		if f.opts.KeepExtraKeys {
			f.keepExtra(s, known)
		}
		f.warnUnknown(s.place, "key", advice, near)
	case near:
		f.faults.add(s.place, nil, "%s; %s", s.fault, advice)
	default:
		f.faults.add(s.place, nil, "%s", s.fault)
	}
}

// refuseNearMiss reports an unknown key that was probably meant to limit exposure.
func (f *file) refuseNearMiss(s statement, known schema) {
	f.count(&unknownKeys, 1, s.place)
	f.faults.add(s.place, nil, "unknown key, and ignoring it could expose a Service; write %s in [%s], or remove it",
		guardMeant(s, known, f.opts.KeepExtraKeys), secLoadBalancer)
}

// warnUnknown warns about an unknown key or section. One that is kept gets a warning only if it is near a known one.
func (l *loader) warnUnknown(at place, what, advice string, near bool) {
	switch {
	case !l.opts.KeepExtraKeys:
		l.warnings.add(at, nil, "unknown %s, which is ignored; %s", what, advice)
	case near:
		l.warnings.add(at, nil, "is kept as an extra %s; %s", what, advice)
	default:
		return
	}
	l.noteUnknown(at)
}

// noteUnknown adds a key or section to Config.UnknownKeys.
func (l *loader) noteUnknown(at place) { l.unknown = append(l.unknown, at.String()) }
