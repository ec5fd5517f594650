package config

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// MarshalCloudConf writes c as a cloud.conf that [Parse] reads back equal, but
// for Warnings and UnknownKeys. The result holds the secrets in clear. Extra keys come
// last. They, an external login and the paths of files read back with the [Options] that allow them.
//
// Equal Configs give equal bytes, in later releases too, and unset keys are left
// out. The default region is the plain [Global], which OCCM and Cinder CSI read;
// each other one is a [Global "name"], as Cinder CSI takes it.
//
// It fails if c is not valid, or holds what the format cannot: TLS.CAPEM,
// Endpoints, a class that some region lacks, or a CR or NUL in a value.
func (c *Config) MarshalCloudConf() ([]byte, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	want := c.flatten()
	if faults := slices.Concat(c.unwritable(want), c.unwritableExtraKeys()); len(faults) > 0 {
		return nil, joinMessages(faults.messages(""))
	}
	data := append(c.write(want), c.writeExtraKeys()...)

	// A file that meant something else could send a cluster to the wrong place.
	back, err := Parse(data, Options{AllowFiles: true, KeepExtraKeys: true, ExternalLogin: true})
	if err != nil {
		return nil, fmt.Errorf("the settings cannot be written as cloud.conf: %w", err)
	}
	var faults findings
	for i, got := range back.flatten() {
		for _, at := range c.places() {
			if !slices.Equal(got[at], want[i][at]) {
				faults.add(at, &c.Regions[i], "would not read back the same; write it in its plain form, "+
					`such as a prefix without host bits, or a class without "@"`)
			}
		}
	}
	if len(faults) > 0 {
		return nil, joinMessages(faults.messages(""))
	}
	return data, nil
}

// flat holds the values of one region's keys. The label of a place is the class, if any.
type flat map[place][]literal

// classes returns the names of the classes of all regions.
func (c *Config) classes() (names []string) {
	for _, r := range c.Regions {
		names = slices.AppendSeq(names, maps.Keys(r.LoadBalancer.Classes))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// eachSection visits the sections in the order of writing, bound to one region.
// That of the classes comes once for each.
func (c *Config) eachSection(r Region, visit func(sec section, class string)) {
	d := &draft{Region: r, cluster: *c}
	d.Alias = ""
	if r.Name() != r.KeystoneRegion {
		d.Alias = r.Alias
	}
	for _, sec := range d.schema() {
		if sec.name != secClass {
			visit(sec, "")
			continue
		}
		for _, class := range c.classes() {
			d.class = r.LoadBalancer.Classes[class]
			visit(sec, class)
		}
	}
}

func (c *Config) places() (out []place) {
	c.eachSection(Region{}, func(sec section, class string) {
		for _, k := range sec.keys {
			out = append(out, place{section: sec.name, label: class, key: k.name})
		}
	})
	return out
}

func (c *Config) flatten() (out []flat) {
	for _, r := range c.Regions {
		values := flat{}
		c.eachSection(r, func(sec section, class string) {
			for _, k := range sec.keys {
				values[place{section: sec.name, label: class, key: k.name}] = k.value.get()
			}
		})
		out = append(out, values)
	}
	return out
}

var blockStorageKey = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

func writable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsAny(text, "\r\x00")
}

const badValue = "holds a CR, a NUL or bytes that are not UTF-8, which cloud.conf cannot; choose another value"

func (c *Config) unwritable(values []flat) (fs findings) {
	places, classes := c.places(), c.classes()
	for i := range c.Regions {
		r := &c.Regions[i]
		if r.TLS.CAPEM != "" {
			fs.add(place{key: "TLS.CAPEM"}, r, "has no key in cloud.conf; save it as a file that the controller can read, set TLS.CAFile to that path, and clear TLS.CAPEM")
		}
		if len(r.Endpoints) > 0 {
			fs.add(place{key: "Endpoints"}, r, "has no key in cloud.conf; rely on the catalog, or keep the overrides in a clouds.yaml")
		}
		for _, at := range places {
			if slices.ContainsFunc(values[i][at], func(v literal) bool { return !writable(v.text) }) {
				fs.add(at, r, badValue)
			}
		}
		for _, class := range classes {
			at := place{section: secClass, label: class}
			if _, ok := r.LoadBalancer.Classes[class]; !ok {
				fs.add(at, r, "is missing, but in cloud.conf every class exists in every region; add it, empty if need be")
			} else if class == "" || !writable(class) || strings.Contains(class, "\n") {
				fs.add(at, r, "cannot be the name of a section; name the class with one line of text")
			}
		}
	}
	known := new(draft).schema()
	for _, name := range slices.Sorted(maps.Keys(c.BlockStorage)) {
		at := place{section: secBlockStorage, key: name}
		if !blockStorageKey.MatchString(name) || known.claims(name) {
			fs.add(at, nil, `cannot be a key here; use one of Cinder CSI's, in lower-case letters, digits and "-"`)
		} else if !writable(c.BlockStorage[name]) {
			fs.add(at, nil, badValue)
		}
	}
	return fs
}

var (
	escapeValue = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`).Replace
	escapeLabel = strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
)

func header(section, label string) string {
	if label != "" {
		section += ` "` + escapeLabel(label) + `"`
	}
	return "\n[" + section + "]\n"
}

func lines(key string, values ...literal) (out string) {
	for _, v := range values {
		if v.quoted {
			v.text = `"` + escapeValue(v.text) + `"`
		}
		out += key + " = " + v.text + "\n"
	}
	return out
}

// write must never change what it makes of a Config, the order of the key
// table included: platforms restart every pod that mounts the file when it does.
func (c *Config) write(values []flat) []byte {
	var out bytes.Buffer
	emit := func(section, label, body string, evenEmpty bool) {
		if body != "" || evenEmpty {
			out.WriteString(header(section, label) + body)
		}
	}
	c.eachSection(Region{}, func(sec section, class string) {
		// The plain header of such a class would be read as naming a region.
		ambiguous := strings.Contains(class, "@") && (len(values) > 1 || strings.HasSuffix(class, "@"+c.Regions[0].Name()))
		ambiguous = ambiguous && c.Regions[0].Name() != ""
		var shared string
		own := make([]string, len(values))
		for _, k := range sec.keys {
			at := place{section: sec.name, label: class, key: k.name}
			differs := slices.ContainsFunc(values, func(f flat) bool { return !slices.Equal(f[at], values[0][at]) })
			notInherited := sec.name == secGlobal || k.is(regionBound)
			for i, f := range values {
				switch {
				case i > 0 && k.name == "region-alias": // the header says it
				case ambiguous, notInherited && i > 0, !notInherited && differs:
					own[i] += lines(k.name, f[at]...)
				case i == 0:
					shared += lines(k.name, f[at]...)
				}
			}
		}
		if sec.name == secBlockStorage {
			for _, name := range slices.Sorted(maps.Keys(c.BlockStorage)) {
				shared += lines(name, literal{c.BlockStorage[name], true})
			}
		}
		emit(sec.name, class, shared, class != "" && !ambiguous)
		for i, r := range c.Regions {
			label := r.Name()
			if class != "" {
				label = class + "@" + label
			}
			emit(sec.name, label, own[i], ambiguous)
		}
	})
	return out.Bytes()[1:]
}
