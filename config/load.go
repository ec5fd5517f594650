package config

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize is also the most that a Kubernetes Secret can hold.
const maxFileSize = 1 << 20

// Options adjusts loading. The zero value works.
type Options struct {
	// ProviderIDFormat is used in each region for which the file sets none.
	ProviderIDFormat ProviderIDFormat
}

// Load reads the cloud.conf at path, as [Parse] does. It opens no other file.
func Load(path string, opts Options) (*Config, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read cloud config: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read cloud config: %w", err)
	}
	return parse(path, data, opts)
}

// Parse reads a cloud.conf of at most 1 MiB, in UTF-8 or, after a byte order
// mark, UTF-16. The result has passed [Config.Validate]; log its Warnings.
//
// The error lists every fault, one a line, with its position, section, key and
// remedy, and never quotes a secret. Warnings follow the faults, since a
// misspelled key is often why another is missing.
func Parse(data []byte, opts Options) (*Config, error) { return parse("cloud.conf", data, opts) }

func parse(name string, data []byte, opts Options) (*Config, error) {
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s: the file is larger than 1 MiB; check that it is the right one", name)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; save the file as UTF-8", name, err)
	}
	if bytes.Contains(data, []byte("\r")) && !bytes.Contains(data, []byte("\n")) {
		return nil, fmt.Errorf("%s: lines end in CR alone; save the file with LF or CRLF", name)
	}
	f := readFile(scan(data))
	var cfg *Config
	if !f.shapeless {
		cfg = f.config(opts)
	}
	if len(f.faults) > 0 {
		errs := f.faults.messages(name)
		for _, w := range f.warnings.messages(name) {
			errs = append(errs, "warning: "+w)
		}
		return nil, joinMessages(errs)
	}
	cfg.Warnings = f.warnings.messages(name)
	return cfg, nil
}
