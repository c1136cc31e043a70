package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

const privateMark = "private:"

// Rule is a name, a wildcard, an address or a range, with or without a port. The zero value matches nothing.
type Rule struct {
	name     string
	wildcard bool
	// private lets the name resolve to addresses that are not public.
	private bool
	prefix  netip.Prefix
	// port 0 means 80 and 443 in a rule that allows, and every port in one that denies.
	port int
}

// ParseRules reads one value of --allow-host or --deny-host: rules and presets, separated by commas.
func ParseRules(text string) ([]Rule, error) {
	var rules []Rule
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if strings.HasPrefix(item, "@") {
			expanded, err := presetRules(item)
			if err != nil {
				return nil, err
			}
			rules = append(rules, expanded...)
			continue
		}
		rule, err := parseRule(item)
		if err != nil {
			return nil, fmt.Errorf("%q is not a host rule: %w", item, err)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func parseRule(text string) (Rule, error) {
	var rule Rule
	if text == "" {
		return Rule{}, errors.New("it is empty. Write a name, *.name, an address, a CIDR range or a preset")
	}
	if strings.Contains(text, "://") {
		example := "example.com"
		if parsed, err := url.Parse(text); err == nil && parsed.Host != "" {
			example = printable(parsed.Host, maxName)
		}
		return Rule{}, fmt.Errorf("it is a URL. Write only the host, as in %s", example)
	}
	if rest, marked := strings.CutPrefix(strings.ToLower(text), privateMark); marked && !isDecimal(rest) {
		text, rule.private = rest, true
	}
	text, port, err := cutPort(text)
	if err != nil {
		return Rule{}, err
	}
	rule.port = port
	if text == "*" {
		return Rule{}, errors.New("a bare * would match everything. " +
			"Write *.example.com, or use --network open or --network none")
	}
	text, rule.wildcard = strings.CutPrefix(text, "*.")
	switch {
	case strings.Contains(text, "*"):
		err = errors.New("a * stands only for the first parts of a name, as in *.example.com")
	case strings.HasPrefix(text, "."):
		err = errors.New("it starts with a dot. For the names under a domain, write *.example.com")
	case strings.Contains(text, "/"):
		rule.prefix, err = parseRange(text)
	default:
		rule.name, rule.prefix, err = parseRuleHost(text)
	}
	switch {
	case err != nil:
		return Rule{}, err
	case rule.prefix.IsValid() && rule.wildcard:
		return Rule{}, errors.New("a * goes with a name. For addresses write a range, as in 10.0.0.0/8")
	case rule.prefix.IsValid() && rule.private:
		return Rule{}, errors.New(privateMark + " goes with a name. An address needs no mark")
	}
	return rule, nil
}

// cutPort also takes the brackets off an IPv6 address or range.
func cutPort(text string) (rest string, port int, err error) {
	var digits string
	switch {
	case strings.HasPrefix(text, "["):
		inner, after, closed := strings.Cut(text[1:], "]")
		if !closed || !strings.Contains(inner, ":") || after != "" && after[0] != ':' {
			return "", 0, errors.New("brackets go around an IPv6 address or range, as in [fd00::1]:8080")
		}
		if after == "" {
			return inner, 0, nil
		}
		rest, digits = inner, after[1:]
	case strings.Count(text, ":") == 1:
		rest, digits, _ = strings.Cut(text, ":")
	default:
		return text, 0, nil
	}
	if port = parsePort(digits); port == 0 {
		return "", 0, errors.New("a port is one number from 1 to 65535, as in example.com:8080")
	}
	return rest, port, nil
}

func parseRange(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return netip.Prefix{}, errors.New(
			"a rule has no path, and a range is written as in 10.0.0.0/8 or [fd00::/8]:8080")
	}
	if prefix != prefix.Masked() {
		return netip.Prefix{}, fmt.Errorf("the range has bits set past its length. Write %s, or %s for the one address",
			prefix.Masked(), prefix.Addr())
	}
	if prefix.Addr().Is4In6() {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix, nil
}

func parseRuleHost(text string) (string, netip.Prefix, error) {
	h, err := parseHost(text)
	if err != nil || !h.addr.IsValid() {
		return h.name, netip.Prefix{}, err
	}
	// Someone who writes 8080 or 010.0.0.1 hardly means the address that it stands for.
	if _, err := netip.ParseAddr(text); err != nil {
		return "", netip.Prefix{}, errors.New(
			"write an IPv4 address as four decimal numbers without leading zeros, and a port after its host")
	}
	return "", netip.PrefixFrom(h.addr, h.addr.BitLen()), nil
}

// ruleFor returns the plainest rule that names t.
func ruleFor(t target) Rule {
	rule := Rule{name: t.name}
	if t.addr.IsValid() {
		rule.prefix = netip.PrefixFrom(t.addr, t.addr.BitLen())
	}
	if !rule.allowsPort(t.port) || t.name == HostLoopback {
		rule.port = t.port
	}
	return rule
}

// String returns the rule as ParseRules reads it.
func (r Rule) String() string {
	text := r.name
	switch {
	case r.prefix.IsSingleIP():
		text = r.prefix.Addr().String()
	case r.prefix.IsValid():
		text = r.prefix.String()
	case r.wildcard:
		text = "*." + text
	}
	if r.port != 0 {
		if r.prefix.Addr().Is6() {
			text = "[" + text + "]"
		}
		text += ":" + strconv.Itoa(r.port)
	}
	if r.private {
		text = privateMark + text
	}
	return text
}

// flag is ready to be pasted into a shell.
func (r Rule) flag() string {
	text := r.String()
	if strings.ContainsAny(text, "[*") {
		text = "'" + text + "'"
	}
	return "--allow-host " + text
}

func (r Rule) matchesName(name string) bool {
	if r.wildcard {
		return strings.HasSuffix(name, "."+r.name)
	}
	return name != "" && name == r.name
}

func (r Rule) allowsPort(port int) bool {
	return r.port == port || r.port == 0 && (port == 80 || port == 443)
}

func (r Rule) allowsName(t target) bool { return r.matchesName(t.name) && r.allowsPort(t.port) }

func (r Rule) denies(t target) bool {
	if r.port != 0 && r.port != t.port {
		return false
	}
	return r.matchesName(t.name) || r.prefix.Contains(t.addr) || r.prefix.Contains(embedded(t.addr)) ||
		t.addr.IsLoopback() && r.name == HostLoopback
}
