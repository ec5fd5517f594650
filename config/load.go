package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxFileSize is also the most that a Kubernetes Secret can hold.
	maxFileSize = 1 << 20
	// maxRegions bounds the work of a loader, which goes through all keys for each region.
	maxRegions = 256
)

// Options adjusts loading. The zero value works.
type Options struct {
	// Clouds names the entries of a clouds.yaml to load, each with all its
	// regions. Empty means the one in OS_CLOUD, or else the only one.
	Clouds []string
	// Region loads only this Keystone region of each entry, as identityRef.region
	// of Cluster API does. A cloud.conf takes neither Region nor Clouds.
	Region string
	// CAPEM is a PEM bundle that every region trusts, instead of any CA file.
	CAPEM string
	// Environ is the environment to consult, as from [os.Environ], for OS_CLOUD,
	// OS_CLIENT_CONFIG_FILE, OS_CLIENT_SECURE_FILE and the user's directories.
	// While it is nil, the standard directories are not searched either.
	Environ Environ
	// ProviderIDFormat is used in each region for which the source sets none.
	ProviderIDFormat ProviderIDFormat

	// AllowFiles lets the input of [Parse] and [FromCloud] name files, such as a CA
	// bundle or a clouds.yaml. An Environ that is not nil does so too. Set neither
	// for input from someone who must not read this machine's files.
	AllowFiles bool
	// NoFiles forbids files for every source, and wins over AllowFiles and Environ. A
	// key that names a file is then an error, and no file is searched for or opened,
	// apart from the one that is given to [Load]. The Config names no file either.
	NoFiles bool
	// KeepExtraKeys puts unknown keys and sections in Config.Extra. They get a
	// warning only if they resemble a known one. Known keys are checked as ever.
	KeepExtraKeys bool
	// ExternalLogin accepts a region without credentials, and sets its Auth.External.
	// It still needs auth-url. A region that has credentials is checked as ever.
	ExternalLogin bool
}

// Load reads the file at path, as [Parse] does with Options.AllowFiles. A secure.yaml
// and a clouds-public.yaml beside a clouds.yaml apply too.
func Load(path string, opts Options) (*Config, error) {
	data, err := readBounded(path)
	if err != nil {
		return nil, fmt.Errorf("read cloud config: %w", err)
	}
	l := &loader{opts: opts}
	return l.parse(path, data)
}

// Parse reads a cloud.conf, or a clouds.yaml in YAML or JSON, and tells them
// apart by content. The text is at most 1 MiB, in UTF-8 or, after a byte order
// mark, UTF-16. The result has passed [Config.Validate]; log its Warnings.
//
// A key that names a file is an error, unless opts has AllowFiles or an Environ.
//
// A file beyond the limits in README.md is refused. They keep a load to about 64 MiB.
//
// The error lists the first 200 faults, one a line, with position, key and remedy,
// and never quotes a secret. Warnings follow the faults, since a misspelled key
// is often why another is missing.
func Parse(data []byte, opts Options) (*Config, error) { return loaderOfText(opts).parse("", data) }

// loaderOfText returns a loader for input that comes from no file, and so may be a stranger's.
func loaderOfText(opts Options) *loader {
	return &loader{opts: opts, lacksConsent: !opts.AllowFiles && opts.Environ == nil}
}

// loader gathers what one load finds, across all its files.
type loader struct {
	opts Options
	// secret, if it is not nil, stands in for the file system.
	secret map[string][]byte
	// anyRegion lets Options.Region name a region that an entry does not list.
	anyRegion bool
	// lacksConsent is set if the caller would have to allow files, and has not.
	lacksConsent bool

	faults, warnings findings
	// unknown becomes Config.UnknownKeys.
	unknown []string
	// counts has what the load has counted towards each limit, and refusal the first limit that it broke.
	counts  map[*limit]int
	refusal findings
}

var (
	commentLines = regexp.MustCompile(`\A(?:\s*[#;].*)*\s*`)
	yamlStart    = regexp.MustCompile(`\A(?:\{|---|%YAML|["']?[\w-]+["']?[ \t]*:\s)`)
	cloudsKey    = regexp.MustCompile(`(?im)^[ \t]*clouds[ \t]*:`)
	loneCR       = regexp.MustCompile(`\r[^\r\n]`)
	shellExport  = regexp.MustCompile(`(?m)^[ \t]*export OS_`)
)

// parse takes an empty path for text that comes from no file.
func (l *loader) parse(path string, data []byte) (*Config, error) {
	name := cmp.Or(path, "cloud.conf")
	data, ok := l.decode(name, data)
	if !ok {
		return l.finish(name, nil)
	}
	switch start := data[len(commentLines.Find(data)):]; {
	case len(start) == 0:
		l.faults.add(place{line: 1}, nil, "the file is empty, or all comment; write Keystone's URL and a login, in lines that end in LF or CRLF")
		return l.finish(name, nil)
	case bytes.HasPrefix(start, []byte("[")):
	case yamlStart.Match(start) || cloudsKey.Match(start):
		name = cmp.Or(path, "clouds.yaml")
		return l.finish(name, l.fromClouds(l.readClouds(name, path, data)))
	case shellExport.Match(start):
		l.faults.add(place{}, nil, "this is a shell script, which is not run; source it and load the environment, or use a clouds.yaml")
		return l.finish(name, nil)
	}
	if len(l.opts.Clouds) > 0 || l.opts.Region != "" {
		l.faults.add(place{}, nil, "a cloud.conf names its own clouds and regions; leave Options.Clouds and Options.Region empty")
	}
	if !l.count(&fileItems, bytes.Count(data, []byte("\n")), place{}) {
		return l.finish(name, nil)
	}
	if at := loneCR.FindIndex(data); at != nil { // After a comment, it would hide the settings that follow.
		l.warnings.add(place{line: 1 + bytes.Count(data[:at[0]], []byte("\n"))}, nil, "a CR alone does not end a line; save the file with lines that end in LF or CRLF")
	}
	var cfg *Config
	if f := l.readFile(scan(data)); !f.shapeless {
		cfg = f.config()
	}
	return l.finish(name, cfg)
}

// decode returns the text of a file in UTF-8.
func (l *loader) decode(name string, data []byte) ([]byte, bool) {
	at := place{file: name}
	if !l.count(&fileBytes, len(data), at) {
		return nil, false
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		l.faults.add(at, nil, "%v; save the file as UTF-8", err)
	}
	return data, err == nil
}

// applyOptions gives a region what the caller decides.
func (l *loader) applyOptions(r *Region) {
	if strings.TrimSpace(l.opts.CAPEM) != "" {
		r.TLS.CAFile, r.TLS.CAPEM = "", l.opts.CAPEM
	}
	r.Auth.External = l.opts.ExternalLogin && !r.Auth.hasCredentials()
	r.Instances.ProviderIDFormat = cmp.Or(r.Instances.ProviderIDFormat, l.opts.ProviderIDFormat)
}

// tooMany reports a number of regions that no cluster has.
func (l *loader) tooMany(at place, regions int) bool {
	if regions > maxRegions {
		l.faults.add(at, nil, "there are more than %d regions; list only those of the cluster", maxRegions)
	}
	return regions > maxRegions
}

// finish words the findings. Those that name no file are about the source called name.
func (l *loader) finish(name string, cfg *Config) (*Config, error) {
	if l.refusal != nil {
		// The load has stopped half-way, so other findings may be wrong.
		return nil, joinMessages(l.refusal.messages(name))
	}
	if len(l.faults) > 0 {
		errs := l.faults.messages(name)
		for _, w := range l.warnings.messages(name) {
			errs = append(errs, "warning: "+w)
		}
		return nil, joinMessages(errs)
	}
	cfg.Warnings = l.warnings.messages(name)
	slices.Sort(l.unknown)
	cfg.UnknownKeys = slices.Compact(l.unknown)
	return cfg, nil
}

// readBounded reads one byte more than a file may have.
func readBounded(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxFileSize+1))
}

// forbidsFiles reports whether a key that names a file is a fault.
func (l *loader) forbidsFiles() bool { return l.opts.NoFiles || l.lacksConsent }

// fileFault is the text of that fault.
func (l *loader) fileFault() string {
	const fault = "would have a file read, which is not allowed here; remove it"
	if l.opts.NoFiles {
		return fault
	}
	return fault + ", or have the program set Options.AllowFiles"
}

// replacesCAFile reports whether Options.CAPEM takes the place of a CA file, which then needs no consent.
func (l *loader) replacesCAFile() bool {
	return !l.opts.NoFiles && strings.TrimSpace(l.opts.CAPEM) != ""
}

// mayOpen reports whether open may be called. The keys of a Secret are no files.
func (l *loader) mayOpen() bool { return !l.forbidsFiles() || l.secret != nil }

// open reads a file that another one leads to.
func (l *loader) open(path string) ([]byte, error) {
	if l.secret != nil {
		if data, ok := l.secret[path]; ok {
			return data, nil
		}
		return nil, fs.ErrNotExist
	}
	// Opening a pipe would wait for ever.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return readBounded(path)
}

// search returns the file named by a variable, or else the first that is called
// base, beside another file or in the standard directories. It returns an empty
// path if there is none. Unlike openstacksdk it does not pass over a file that
// it cannot read, since the next one may hold another login.
func (l *loader) search(base, variable, beside string) (path string, data []byte, err error) {
	if !l.mayOpen() {
		return "", nil, nil
	}
	if path = l.opts.Environ.get(variable); path != "" {
		data, err = l.open(path)
		return path, data, err
	}
	dirs := l.opts.Environ.configDirs()
	if beside != "" {
		dirs = slices.Insert(dirs, 0, filepath.Dir(beside))
	}
	for _, dir := range dirs {
		for _, extension := range []string{".yaml", ".yml", ".json"} {
			path = filepath.Join(dir, base+extension)
			if data, err = l.open(path); !errors.Is(err, fs.ErrNotExist) {
				return path, data, err
			}
		}
	}
	return "", nil, nil
}
