package config

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nestbox/nestbox/internal/base/suggest"
)

const (
	sectionProfiles = "profiles"
	keyHosts        = "hosts"
	keyNetworks     = "networks"
)

// profile is a named set of valid values, by Setting.Key, keyHosts and keyNetworks.
type profile struct {
	name   string
	values map[string][]value
	// why says what it matches of this machine.
	why string
}

// withBuiltIn returns a file's profiles by name, on top of the built-in ones.
func withBuiltIn(defined []profile) map[string]profile {
	all := map[string]profile{}
	for name, texts := range map[string]map[string]string{
		"dev":  {keyThreshold: "forbidden"},
		"test": {keyThreshold: "medium"},
		"prod": {keyThreshold: "medium", keyMaxRisk: "medium", keyFullOutput: "true"},
	} {
		all[name] = profile{name: name, values: map[string][]value{}}
		for key, text := range texts {
			all[name].values[key] = []value{{text: text, source: "profile " + name, rank: rankProfile}}
		}
	}
	for _, p := range defined {
		values := map[string][]value{}
		maps.Copy(values, all[p.name].values)
		maps.Copy(values, p.values)
		all[p.name] = profile{name: p.name, values: values}
	}
	return all
}

// profileKeys returns the rows of a profile, by the names that they have in it.
func profileKeys() map[string]Setting {
	check := func(valid func(string) error) field {
		return field{set: func(_ *Config, text string) error { return valid(text) }}
	}
	keys := map[string]Setting{
		keyHosts: {Key: keyHosts, Shape: List, field: check(checkHostGlob)},
		keyNetworks: {Key: keyNetworks, Shape: List, field: check(func(text string) error {
			_, err := parsePrefix(text)
			return err
		})},
	}
	for _, s := range policySettings() {
		_, name, _ := strings.Cut(s.Key, ".")
		switch s.Key {
		case keyProfile:
		case keyLogPath:
			keys["log_path"] = s
		default:
			keys[name] = s
		}
	}
	return keys
}

const maxProfiles = 100

// readProfiles checks every profile, so that a mistake shows before the day that it is in force.
func (p *fileParser) readProfiles(node *yaml.Node) {
	keys := profileKeys()
	for name, body := range p.pairs(node, sectionProfiles) {
		found := profile{name: strings.ToLower(name.Value), values: map[string][]value{}}
		switch {
		case len(p.profiles) == maxProfiles:
			p.problem(name, fmt.Sprintf("keep at most %d profiles", maxProfiles))
			return
		case !isName("_"+strings.NewReplacer("-", "", ".", "").Replace(found.name)) || found.name == "":
			p.problem(name, "name a profile with letters, digits, -, _ and . only")
			continue
		case slices.ContainsFunc(p.profiles, func(other profile) bool { return other.name == found.name }):
			p.problem(name, "the profile "+found.name+" is there twice; keep one")
			continue
		}
		for key, node := range p.pairs(body, "the profile "+found.name) {
			s, ok := keys[key.Value]
			if !ok {
				p.problem(key, fmt.Sprintf("unknown key %s in the profile %s; %s",
					keyName(key), found.name, hint(key.Value, keys)))
				continue
			}
			one := fileParser{path: p.path, values: map[string][]value{}}
			one.read(s, node)
			p.problems = append(p.problems, one.problems...)
			for _, v := range one.values[s.Key] {
				if err := s.field.set(&Config{}, v.text); err != nil {
					p.problems = append(p.problems, s.invalid(v, err))
					continue
				}
				v.rank = rankProfile
				found.values[s.Key] = append(found.values[s.Key], v)
			}
		}
		p.profiles = append(p.profiles, found)
	}
}

func hint[T profile | Setting](word string, known map[string]T) string {
	names := slices.Sorted(maps.Keys(known))
	if near := suggest.Closest(strings.ToLower(word[:min(len(word), 64)]), names); near != "" {
		return "did you mean " + near + "?"
	}
	return "there are " + strings.Join(names, ", ")
}

func checkHostGlob(text string) error {
	if _, err := path.Match(text, ""); err != nil || text == "" || strings.ContainsAny(text, " \t,{}/") {
		return errors.New(`write each glob of a host name by itself, as in ["prod-*", "db?"]`)
	}
	return nil
}

func parsePrefix(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()), nil
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil || prefix.Addr().Is4In6() {
		return prefix, errors.New("write a CIDR such as 10.1.0.0/16, or an address")
	}
	return prefix, nil
}

// profileEntries lists what a file says in its profiles.
func profileEntries(profiles []profile) []Entry {
	var entries []Entry
	keys := profileKeys()
	for _, p := range profiles {
		for _, name := range slices.Sorted(maps.Keys(keys)) {
			for _, v := range p.values[keys[name].Key] {
				key := sectionProfiles + "." + p.name + "." + name
				entries = append(entries, Entry{Key: key, Value: v.text, Source: v.source})
			}
		}
	}
	return entries
}
