package regions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"go.uber.org/multierr"

	"github.com/regionstack/regionstack/config"
)

// Changes is what a Reload found to differ.
type Changes struct {
	// Applied names the regions that use a new login or new TLS settings from now on.
	Applied []string
	// Settings names the other fields whose new values are in use from now on.
	Settings []string
	// NeedRestart describes the other differences from the config that the pool was made from.
	NeedRestart []string
}

// Reload takes a new config while calls are running. It makes no request if the
// logins are unchanged, so it can be called on a timer. A config that is not valid changes nothing.
// Nor does one that adds an unknown key or section, since that may be a known one misspelt.
//
// The settings for load balancers, addresses, timeouts and rate limits take effect
// at once. If a region's login has changed too, they wait for that: the config may be
// another cluster's. The settings that decide where a Node is need a restart.
//
// It also takes each region's new Auth and TLS, and new contents of the certificate
// files. With Options.Login, the extra keys count among those. A region changes to them only
// once its new login has worked, and has led to the project of the old one: to
// another project, every server looks deleted.
// Otherwise it keeps what it has, and the error names it; the Changes still hold
// for the other regions. A login that was refused is tried again only after a pause.
//
// If the old login has never worked, there is no project to compare with.
func (p *Pool) Reload(ctx context.Context, cfg *config.Config) (Changes, error) {
	if err := validate(cfg); err != nil {
		return Changes{}, err
	}
	select {
	case p.reloading <- struct{}{}:
		defer func() { <-p.reloading }()
	case <-ctx.Done():
		return Changes{}, context.Cause(ctx)
	}

	if err := checkUnknownKeys(p.unknownKeys, cfg.UnknownKeys); err != nil {
		return Changes{}, err
	}
	p.unknownKeys = cfg.UnknownKeys

	changes := Changes{NeedRestart: p.needRestart(*cfg)}
	changing, faults := p.newSessions(*cfg)
	hasOtherLogin := func(r *Region) bool {
		next, isChanging := changing[r]
		return isChanging && r.session.Load() != next
	}
	changes.Settings = p.applySettings(*cfg, hasOtherLogin)
	if len(changing) == 0 {
		return changes, faults
	}

	toSwitch := slices.DeleteFunc(slices.Clone(p.regions), func(r *Region) bool { return changing[r] == nil })
	err := Each(ctx, toSwitch, func(ctx context.Context, r *Region) error { return r.switchTo(ctx, changing[r]) })
	for _, r := range toSwitch {
		if !hasOtherLogin(r) {
			changes.Applied = append(changes.Applied, r.Name())
		}
	}
	changes.Settings = append(changes.Settings, p.applySettings(*cfg, hasOtherLogin)...)
	return changes, multierr.Append(faults, err)
}

// newSessions returns a session for each region whose login has changed. It is nil if the new login cannot be used.
func (p *Pool) newSessions(cfg config.Config) (changing map[*Region]*session, faults error) {
	changing = map[*Region]*session{}
	candidates := map[fingerprint]*session{}
	for _, settings := range cfg.Regions {
		r, err := p.Region(settings.Name())
		if err != nil {
			continue // A new region needs a restart.
		}
		who := r.identityIn(cfg, settings)
		sum := who.fingerprint()
		if sum == r.session.Load().print {
			continue
		}
		login := cmp.Or(candidates[sum], p.candidates[sum])
		if login == nil {
			if login, err = r.newSession(who); err != nil {
				faults = multierr.Append(faults, r.wrap(err))
				changing[r] = nil
				continue
			}
		}
		candidates[sum] = login
		changing[r] = login
	}
	p.candidates = candidates
	return changing, faults
}

// checkUnknownKeys returns an error that names the first few unknown keys that are new.
func checkUnknownKeys(before, now []string) error {
	const maxNamed = 10
	added := slices.DeleteFunc(slices.Clone(now), func(key string) bool { return slices.Contains(before, key) })
	if len(added) == 0 {
		return nil
	}
	return fmt.Errorf("the config adds keys or sections that are unknown or misplaced: %s: correct or remove them",
		strings.Join(added[:min(len(added), maxNamed)], ", "))
}

func validate(cfg *config.Config) error {
	if cfg == nil {
		return errors.New("regions: the config is nil")
	}
	return cfg.Validate()
}

func (r *Region) switchTo(ctx context.Context, next *session) error {
	tok, err := next.token(ctx)
	if err != nil {
		return fmt.Errorf("the old login stays in use: %w", err)
	}
	// An old login that has never worked has shown nothing that the new one could contradict.
	if project, err := r.ProjectID(ctx); err == nil && project != tok.project {
		return fmt.Errorf("the old login stays in use: the new one is for project %s, not %s; restart if that is meant", tok.project, project)
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	r.closeIdle(r.session.Swap(next))
	return nil
}

// closeIdle leaves the caller's own transport alone.
func (r *Region) closeIdle(old *session) {
	ours := r.opts.Transport == nil || old.who().tls != config.TLS{}
	if base, ok := old.unwrapped.(*http.Transport); ok && ours {
		base.CloseIdleConnections()
	}
}
