package risk

import (
	"slices"
	"strings"
	"testing"
)

func wantRated(t *testing.T, script string) {
	t.Helper()
	// The last line shows that the whole was read.
	got := Rules{Forbidden: []string{"ls|ls|nc"}}.Rate(script+"\nsudo x", user())
	if got.Unrated || got.Tier != Forbidden {
		t.Errorf("%.30q… of %d bytes is %+v, want it rated to its end", script, len(script), got)
	}
}

func wantRefused(t *testing.T, script string, why error) {
	t.Helper()
	got := Rules{Allowlist: []string{"*"}}.Rate(script, user())
	if !got.Unrated || got.Tier != Forbidden || !slices.Equal(got.Reasons, []string{why.Error()}) {
		t.Errorf("%.30q… of %d bytes is %+v, want %q", script, len(script), got, why)
	}
}

func TestSizeLimit(t *testing.T) {
	const room = maxSize - len("\nsudo x")
	// Brackets in data are no nesting.
	wantRated(t, "cat >f <<'E'\n"+strings.Repeat("(", room-15)+"\nE")
	wantRefused(t, strings.Repeat("#", maxSize+1), errSize)
}

func TestNestingLimit(t *testing.T) {
	for _, pair := range [][2]string{
		{"echo $(", ")"}, {`echo "$(`, `)"`}, {"( ", " )"}, {"{ ", "; }"}, {"cat <(", ")"}, {"a=${x:-", "}"},
		{"$((", "))"}, {"$[", "]"}, {"if ", "; then :; fi"}, {"while ", "; do :; done"},
		{"for a in b; do ", "; done"}, {"case a in b) ", ";; esac"}, {"time ", ""},
	} {
		nested := func(levels int) string {
			return strings.Repeat(pair[0], levels) + "a" + strings.Repeat(pair[1], levels)
		}
		wantRated(t, nested(maxNesting))
		wantRefused(t, nested(maxNesting+1), errDepth)
		wantRefused(t, strings.Repeat(pair[0], maxSize/len(pair[0])), errDepth)
	}
	for _, script := range []string{
		"((" + strings.Repeat("!", 1e6),
		"[[ " + strings.Repeat("( ", 1e6),
		"eval '" + strings.Repeat("{ ", 1e6) + "'",
	} {
		wantRefused(t, script, errDepth)
	}
}

func TestChainLimit(t *testing.T) {
	for _, parts := range [][3]string{
		{"", "ls|", "ls"}, {"", "cd a&&", "ls"}, {"((", "1+", "1))"}, {"[[ ", "a && ", "a ]]"},
		{"if a; then b; ", "elif a; then b; ", "fi"},
	} {
		chain := func(links int) string { return parts[0] + strings.Repeat(parts[1], links) + parts[2] }
		wantRated(t, chain(maxChain))
		wantRefused(t, chain(maxChain+1), errDepth)
		wantRefused(t, chain(10*maxChain), errDepth)
	}
}

func TestWrapperLimits(t *testing.T) {
	for _, wrapper := range []string{"eval ", "env ", "timeout 1 "} {
		wantRated(t, strings.Repeat(wrapper, maxWrappers)+"ls")
		wantRefused(t, strings.Repeat(wrapper, maxWrappers+1)+"ls", errWrappers)
	}
	wantRated(t, strings.Repeat("bash -c ls\n", maxInner))
	wantRefused(t, strings.Repeat("bash -c ls\n", maxInner+1), errInner)
	wantRefused(t, "{ "+strings.Repeat("sh; ", 1000)+"} <<'E'\n"+strings.Repeat("#", maxSize/2)+"\nE", errInner)
}
