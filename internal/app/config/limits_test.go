package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestFileLimits(t *testing.T) {
	m := newMachine(t)
	// Besides its items, the file has two mappings, two keys and the list.
	list := func(items int) string { return "security:\n  mask: [" + strings.Repeat("a,", items) + "]\n" }
	full := list(maxNodes - 5)
	m.write(m.userFile, full+strings.Repeat("#", maxFileSize-len(full)))
	if got := len(m.load(Input{}).Mask); got != maxNodes-5 {
		t.Errorf("a file at both limits gives %d masks", got)
	}

	profiles := func(count int, body string) (text string) {
		for i := range count {
			text += fmt.Sprintf("  p%d: %s\n", i, body)
		}
		return text
	}
	aliased := "profiles:\n  a: &a {hosts: [" + strings.Repeat("a,", 1000) + "]}\n" + profiles(99, "*a")
	for text, want := range map[string]string{
		list(maxNodes - 4):                      "over the limit of 20,000",
		"llm:\n" + profiles(maxProblems+7, "x"): "and 7 more",
		"llm: &a {model: *a}":                   "over the limit of 20,000",
		aliased:                                 "over the limit of 20,000",
		"profiles:\n" + profiles(maxProfiles+1, "{}"): "at most 100 profiles",
		strings.Repeat("[", maxFileSize):              "beyond the limit of 10,000 levels",
	} {
		m.write(m.userFile, text)
		m.contains(m.refusal(Input{}), want)
	}
	m.write(m.userFile, "")
	m.contains(m.refusal(Input{File: "/dev/zero"}), "larger than 256 KiB")
}
