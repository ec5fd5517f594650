package config

import (
	"fmt"
	"io"
)

// Auth is a login at one Keystone. It may hold more than a login needs: Method
// says which part is used.
type Auth struct {
	// URL is Keystone's, with or without /v3.
	URL string

	// UserID names the user; else Username does, with a user domain.
	UserID, Username             string
	UserDomainID, UserDomainName string
	Password                     Secret

	// ProjectID names the project; else ProjectName does, with a project domain.
	ProjectID, ProjectName             string
	ProjectDomainID, ProjectDomainName string
	// TrustID scopes the login to a trust instead of a project.
	TrustID string

	// ApplicationCredentialID names the credential; else ApplicationCredentialName
	// does, with the user. A credential brings its own project.
	ApplicationCredentialID, ApplicationCredentialName string
	ApplicationCredentialSecret                        Secret

	// Token is an existing token. It cannot be renewed beyond its expiry.
	Token Secret

	// OIDC logs in through an OpenID Connect provider. For AuthOIDCPassword,
	// Username and Password are those at the provider.
	OIDC OIDC

	// External says that the program logs in by itself, through regions.Options.Login.
	// Only URL is needed then.
	External bool
}

// AuthMethod is a way to prove who one is, under Keystone's name for it.
type AuthMethod string

// The methods of login.
const (
	AuthToken                 AuthMethod = "token"
	AuthApplicationCredential AuthMethod = "application_credential"
	AuthPassword              AuthMethod = "password"
	AuthExternal              AuthMethod = "external"

	// These three have the names of auth_type in clouds.yaml.
	AuthOIDCClientCredentials AuthMethod = "v3oidcclientcredentials"
	AuthOIDCPassword          AuthMethod = "v3oidcpassword"
	AuthOIDCAccessToken       AuthMethod = "v3oidcaccesstoken"
)

// Method returns how a logs in. That is the first of these that it has:
// External, OIDC.AuthType, a token, the secret of an application credential, a password.
func (a Auth) Method() AuthMethod {
	switch {
	case a.External:
		return AuthExternal
	case a.OIDC.AuthType != "":
		return a.OIDC.AuthType
	case a.Token != "":
		return AuthToken
	case a.ApplicationCredentialSecret != "":
		return AuthApplicationCredential
	default:
		return AuthPassword
	}
}

func (a Auth) hasCredentials() bool {
	return a.Password+a.ApplicationCredentialSecret+a.Token != "" || a.OIDC != OIDC{}
}

// defaultDomain gives a domain to the user and the project. A side with one of
// its own takes nothing: an ID from here would beat its name.
func (a *Auth) defaultDomain(id, name string) {
	if a.UserDomainID == "" && a.UserDomainName == "" {
		a.UserDomainID, a.UserDomainName = id, name
	}
	if a.ProjectDomainID == "" && a.ProjectDomainName == "" {
		a.ProjectDomainID, a.ProjectDomainName = id, name
	}
}

// noProject is the warning for reliesOnDefaultProject.
const noProject = "is unset, so the login works only if the user has a default project; set tenant-id or tenant-name"

// reliesOnDefaultProject reports whether a login by password names no project. A token or an application credential brings its own.
func (a Auth) reliesOnDefaultProject() bool {
	return a.Method() == AuthPassword && a.Password != "" && a.ProjectID+a.ProjectName+a.TrustID == ""
}

// lacksProjectDomain reports whether the login goes by a project's name, and does not say in which domain that is.
func (a Auth) lacksProjectDomain() bool {
	usesProject := a.Method() != AuthExternal && a.Method() != AuthApplicationCredential
	return usesProject && a.ProjectName != "" && a.TrustID+a.ProjectID+a.ProjectDomainID+a.ProjectDomainName == ""
}

// borrowUserDomain gives the project the user's domain if it lacks one, and reports whether it has done so.
func (a *Auth) borrowUserDomain() bool {
	if !a.lacksProjectDomain() || a.UserDomainID+a.UserDomainName == "" {
		return false
	}
	a.ProjectDomainID = a.UserDomainID
	a.ProjectDomainName = a.UserDomainName
	return true
}

// borrowedDomain is the warning that goes with borrowUserDomain, in the terms of cloud.conf.
func borrowedDomain(r *Region) finding {
	return finding{place{section: secGlobal, key: "tenant-name"}, r,
		"has no domain, so the user's domain is taken; set tenant-domain-name or tenant-domain-id, or use tenant-id"}
}

const redacted = "[redacted]"

// Secret is text that does not show when it is printed, logged or marshalled.
// Convert it to a string to read it.
type Secret string

// String returns a placeholder, or nothing for an empty Secret.
func (s Secret) String() string {
	if s == "" {
		return ""
	}
	return redacted
}

// Format prints what String returns, whatever the verb.
func (s Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, s.String()) }

// MarshalText returns what String returns. It serves JSON, YAML and log/slog.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
