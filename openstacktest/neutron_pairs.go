package openstacktest

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
)

const maxAddressPairs = 10

type addressPair struct {
	Address string `json:"ip_address"`
	MAC     string `json:"mac_address"`
}

// AddressPairs returns the addresses and prefixes of a port's allowed address
// pairs. It panics if there is no such port.
func (r *Region) AddressPairs(portID string) []string {
	defer r.lock()()
	return exportAll(r.neutron.ports.mustFind(portID).pairs, func(p addressPair) string { return p.Address })
}

// SetAddressPairs replaces a port's allowed address pairs with addresses or
// prefixes at its own MAC. It panics if there is no such port, or if Neutron would refuse them.
func (r *Region) SetAddressPairs(portID string, addresses ...string) {
	defer r.lock()()
	p := r.neutron.ports.mustFind(portID)
	pairs, refusal := p.checkPairs(exportAll(addresses, func(a string) addressPair { return addressPair{Address: a} }), !p.noPortSecurity)
	mustAccept(refusal)
	p.pairs = pairs
	p.touch()
}

func (n *neutron) viewPairs(p *port) any {
	if !n.has(extAddressPairs) {
		return nil
	}
	return append([]addressPair{}, p.pairs...)
}

// checkPairs returns the pairs as the port would store them.
func (p *port) checkPairs(asked []addressPair, secure bool) (pairs []addressPair, refusal reply) {
	if len(asked) > maxAddressPairs {
		return nil, neutronRefusal(http.StatusBadRequest, "AllowedAddressPairExhausted", "The number of allowed address pair exceeds the maximum %d.", maxAddressPairs)
	}
	for _, pair := range asked {
		pair.MAC = cmp.Or(pair.MAC, p.mac)
		_, noAddress := netip.ParseAddr(pair.Address)
		_, noPrefix := netip.ParsePrefix(pair.Address)
		switch {
		case noAddress != nil && noPrefix != nil:
			return nil, badNeutronBody("Invalid input for allowed_address_pairs. Reason: '%s' is not a valid IP address.", pair.Address)
		case slices.Contains(pairs, pair):
			return nil, neutronRefusal(http.StatusBadRequest, "DuplicateAddressPairInRequest",
				"Request contains duplicate address pair: mac_address %s ip_address %s.", pair.MAC, pair.Address)
		case !secure:
			return nil, neutronRefusal(http.StatusConflict, "AddressPairAndPortSecurityRequired",
				"Port Security must be enabled in order to have allowed address pairs on a port.")
		}
		pairs = append(pairs, pair)
	}
	return pairs, reply{}
}
