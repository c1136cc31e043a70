package dockerfile

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Images returns the images that the target stage is made from. The engine cannot pull them with the user's login,
// and BuildKit cannot pull them at all without a client's session.
func (b Build) Images() []string {
	type stage struct {
		name  string
		needs []string
	}
	var stages []stage
	args := map[string]string{}
	for _, in := range parse(b.Text).instructions {
		switch words := in.arguments(); {
		case in.keyword == "ARG" && stages == nil:
			for _, word := range words {
				name, value, _ := strings.Cut(word, "=")
				args[name] = cmp.Or(b.Args[name], expand(value, args))
			}
		case in.keyword == "FROM" && len(words) == 3:
			stages = append(stages, stage{name: words[2], needs: words[:1]})
		case in.keyword == "FROM" && len(words) > 0:
			stages = append(stages, stage{needs: words[:1]})
		case stages != nil:
			last := &stages[len(stages)-1]
			last.needs = slices.Concat(last.needs, in.flag("from"))
			for _, mount := range in.mounts() {
				last.needs = append(last.needs, mount["from"])
			}
		}
	}
	// A stage can use only those before it, so what is still wanted after the first is no stage.
	wanted := []string{cmp.Or(b.Target, strconv.Itoa(len(stages)-1))}
	for i, s := range slices.Backward(stages) {
		isThis := func(name string) bool {
			return name == strconv.Itoa(i) || name != "" && strings.EqualFold(name, s.name)
		}
		if slices.ContainsFunc(wanted, isThis) {
			wanted = slices.DeleteFunc(wanted, isThis)
			for _, need := range s.needs {
				wanted = append(wanted, expand(need, args))
			}
		}
	}
	slices.Sort(wanted)
	return slices.DeleteFunc(slices.Compact(wanted), func(name string) bool {
		return name == "" || name == "scratch" || name == "-1" || name == b.Target
	})
}

// expand knows $NAME, ${NAME}, ${NAME:-default} and ${NAME:+other}.
func expand(text string, args map[string]string) string {
	return os.Expand(text, func(inner string) string {
		if name, other, ok := strings.Cut(inner, ":+"); ok && args[name] != "" {
			return other
		}
		name, fallback, _ := strings.Cut(inner, ":-")
		return cmp.Or(args[name], fallback)
	})
}
