package openstacktest

// AddSecret stores a certificate of the project "demo" in Barbican as a secret,
// and returns its reference, which a TERMINATED_HTTPS listener can use.
func (r *Region) AddSecret() (ref string) {
	defer r.lock()()
	return r.barbican.AddSecret()
}

// AddContainer is AddSecret for a container.
func (r *Region) AddContainer() (ref string) {
	defer r.lock()()
	return r.barbican.AddContainer()
}
