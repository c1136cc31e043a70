package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/policy/egress/scope"
)

// ParseRules reads one value of --allow-host or --deny-host: rules and presets, separated by commas.
func ParseRules(text string) ([]Rule, error) {
	var rules []Rule
	for _, item := range splitRules(text) {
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

// PushRules reads a value of --allow-push. It returns the rule that allows those pushes, and the one that denies
// others to the same host.
func PushRules(text string) (allow, deny string, err error) {
	rule, err := parseRule("PUSH " + text)
	if err == nil && (!rule.scope.NamesBranch() || strings.Contains(text, ",")) {
		err = errors.New("write one HOST/OWNER/REPO:BRANCH, as in github.com/me/app:fix/*")
	}
	if err != nil {
		return "", "", fmt.Errorf("%q is not a push rule: %w", text, err)
	}
	return rule.String(), "PUSH " + rule.host(), nil
}

// splitRules splits at commas, but not at those between the methods of one rule.
func splitRules(text string) (rules []string) {
	for _, item := range slices.Backward(strings.Split(text, ",")) {
		item = strings.TrimSpace(item)
		if last := len(rules) - 1; last >= 0 && scope.IsMethod(item) && len(strings.Fields(rules[last])) > 1 {
			rules[last] = item + "|" + rules[last]
		} else {
			rules = append(rules, item)
		}
	}
	slices.Reverse(rules)
	return rules
}

// parseRule reads [METHODS ]HOST[:PORT][/PATH].
func parseRule(text string) (Rule, error) {
	words := strings.Fields(text)
	if len(words) == 0 {
		return Rule{}, errors.New("it is empty. Write a name, *.name, an address, a CIDR range or a preset")
	}
	location := words[len(words)-1]
	methods := strings.Fields(strings.ReplaceAll(strings.Join(words[:len(words)-1], " "), "|", " "))
	if strings.Contains(location, "://") {
		return Rule{}, urlError(location)
	}
	if strings.HasPrefix(location, "@") {
		return Rule{}, errors.New("a preset takes no method. To only download, write it as in @npm:read")
	}
	host, path := cutPath(location)
	rule, err := parseHostRule(host)
	if err == nil {
		rule.scope, err = scope.Parse(methods, path)
	}
	if err != nil {
		return Rule{}, err
	}
	return rule, nil
}

func urlError(text string) error {
	host, path := "example.com", "/path/*"
	if parsed, err := url.Parse(text); err == nil && parsed.Host != "" {
		host = printable(parsed.Host, maxName)
		if len(parsed.Path) > 1 {
			path = printable(parsed.EscapedPath(), maxName)
		}
	}
	return fmt.Errorf("it is a URL. Write only the host, as in %s, or the host and a path, as in %s", host, host+path)
}

// cutPath cuts at the first slash that is not that of a range.
func cutPath(text string) (host, path string) {
	start := strings.IndexByte(text, ']') + 1
	if !strings.HasPrefix(text, "[") {
		start = 0
	}
	before, after, found := strings.Cut(text[start:], "/")
	bits, _, _ := strings.Cut(after, ":")
	bits, _, _ = strings.Cut(bits, "/")
	if _, err := netip.ParseAddr(before); !found || err == nil && isDecimal(bits) {
		return text, ""
	}
	return text[:start] + before, "/" + after
}

func parseHostRule(text string) (Rule, error) {
	var rule Rule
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
			"a range is written as in 10.0.0.0/8 or [fd00::/8]:8080, and takes no path")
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
