package config

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/policy/risk"
)

// machineInfo is what a profile is matched against.
type machineInfo struct {
	hostName  func() (string, error)
	addresses func() ([]net.Addr, error)
}

func thisMachine() *machineInfo {
	return &machineInfo{hostName: os.Hostname, addresses: net.InterfaceAddrs}
}

// matching returns the profiles that match, strictest first. It fails if the machine cannot be identified.
func (id *machineInfo) matching(files ...parsedFile) ([]profile, error) {
	var matched []profile
	for _, file := range files {
		all := withBuiltIn(file.profiles)
		for _, name := range slices.Sorted(maps.Keys(all)) {
			p := all[name]
			var err error
			if p.why, err = id.match(p); err != nil {
				return nil, fmt.Errorf("cannot tell whether the profile %s is for this machine: %w", name, err)
			} else if p.why != "" {
				matched = append(matched, p)
			}
		}
	}
	slices.SortStableFunc(matched, func(a, b profile) int {
		x, y := a.permissions(), b.permissions()
		return cmp.Or(cmp.Compare(x.MaxRisk, y.MaxRisk), cmp.Compare(x.Approve, y.Approve))
	})
	return matched, nil
}

// permissions returns the two tiers and the allowlist that p gives by itself.
func (p profile) permissions() permissions {
	c := permissions{MaxRisk: risk.High, Approve: risk.Medium}
	for _, v := range p.values[keyAllowlist] {
		c.Rules.Allowlist = append(c.Rules.Allowlist, v.text)
	}
	for _, v := range p.values[keyMaxRisk] {
		c.MaxRisk, _ = parseTier(v.text)
	}
	for _, v := range p.values[keyThreshold] {
		c.Approve, _ = parseThreshold(v.text)
	}
	return c
}

func (id *machineInfo) match(p profile) (why string, err error) {
	for _, glob := range p.values[keyHosts] {
		name, err := id.hostName()
		if err != nil {
			return "", err
		}
		short, _, _ := strings.Cut(name, ".")
		for _, form := range []string{name, short} {
			if ok, _ := path.Match(strings.ToLower(glob.text), strings.ToLower(form)); ok {
				return fmt.Sprintf("the host name %s matches %s, %s", name, glob.text, glob.source), nil
			}
		}
	}
	for _, network := range p.values[keyNetworks] {
		addresses, err := id.addresses()
		if err != nil {
			return "", err
		}
		prefix, _ := parsePrefix(network.text)
		for _, a := range addresses {
			text, _, _ := strings.Cut(a.String(), "/")
			if address, err := netip.ParseAddr(text); err == nil && prefix.Contains(address.Unmap().WithZone("")) {
				return fmt.Sprintf("the address %s is in %s, %s", address, network.text, network.source), nil
			}
		}
	}
	return "", nil
}
