package config

import (
	"net/url"
	"os"
	"slices"
	"strings"
)

const hidden = "(hidden)"

func redactAll(string) string { return hidden }

// redactEnv shows only the name of NAME[=VALUE], and not even that if it may be a value put in its place.
func redactEnv(text string) string {
	name, _, hasValue := strings.Cut(text, "=")
	_, set := os.LookupEnv(name)
	switch {
	case strings.ContainsFunc(name, notInName), !set && (isExportedValue(name) || isExportedValue(text)):
		return hidden
	case hasValue:
		return name + "=" + hidden
	}
	return name
}

// isExportedValue spots $NAME written for NAME.
func isExportedValue(text string) bool {
	return len(text) >= shortestSecret && slices.ContainsFunc(os.Environ(), func(entry string) bool {
		_, value, _ := strings.Cut(entry, "=")
		return value == text
	})
}

// redactURL leaves out the user and the query, which may hold a key, or disguise the host.
func redactURL(text string) string {
	u := webURL(text)
	if u == nil {
		return "(not a URL)"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// webURL returns nil for anything but an HTTP or HTTPS URL.
func webURL(text string) *url.URL {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil
	}
	return u
}
