package neutron

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

const maxAddressPairs = 10

type addressPair struct {
	Address string `json:"ip_address"`
	MAC     string `json:"mac_address"`
}

func (pair addressPair) prefix() netip.Prefix {
	if a, err := netip.ParseAddr(pair.Address); err == nil {
		return netip.PrefixFrom(a, a.BitLen())
	}
	return netip.MustParsePrefix(pair.Address)
}

// setPairs keeps the MAC and spelling of those that stay.
func (p *port) setPairs(prefixes []netip.Prefix) {
	pairs, refusal := p.checkPairs(api.Map(prefixes, func(prefix netip.Prefix) addressPair {
		if i := slices.IndexFunc(p.pairs, func(old addressPair) bool { return old.prefix() == prefix }); i >= 0 {
			return p.pairs[i]
		}
		if prefix.IsSingleIP() {
			return addressPair{Address: prefix.Addr().String()}
		}
		return addressPair{Address: prefix.String()}
	}), !p.noPortSecurity)
	mustAccept(refusal)
	p.pairs = pairs
}

func (n *Service) viewPairs(p *port) any {
	if !n.hasExtension(addressPairsExtension) {
		return nil
	}
	return append([]addressPair{}, p.pairs...)
}

// checkPairs returns the pairs as the port would store them.
func (p *port) checkPairs(asked []addressPair, secure bool) (pairs []addressPair, refusal api.Reply) {
	if len(asked) > maxAddressPairs {
		return nil, refuse(http.StatusBadRequest, "AllowedAddressPairExhausted",
			"The number of allowed address pair exceeds the maximum %d.", maxAddressPairs)
	}
	for _, pair := range asked {
		pair.MAC = cmp.Or(pair.MAC, p.mac)
		_, noAddress := netip.ParseAddr(pair.Address)
		_, noPrefix := netip.ParsePrefix(pair.Address)
		switch {
		case noAddress != nil && noPrefix != nil:
			return nil, badBody("Invalid input for allowed_address_pairs. Reason: '%s' is not a valid IP address.", pair.Address)
		case slices.Contains(pairs, pair):
			return nil, refuse(http.StatusBadRequest, "DuplicateAddressPairInRequest",
				"Request contains duplicate address pair: mac_address %s ip_address %s.", pair.MAC, pair.Address)
		case !secure:
			return nil, refuse(http.StatusConflict, "AddressPairAndPortSecurityRequired",
				"Port Security must be enabled in order to have allowed address pairs on a port.")
		}
		pairs = append(pairs, pair)
	}
	return pairs, api.Reply{}
}
