package risk

import (
	"slices"
	"strings"
)

// isFlag reports whether an argument spells one of the listed flags: -r in a cluster, --long abbreviated or with
// =value, and anything else exactly.
func isFlag(arg, flags string) bool {
	name, _, _ := strings.Cut(arg, "=")
	for f := range strings.FieldsSeq(flags) {
		switch {
		case strings.HasPrefix(name, "--"):
			if len(name) > 2 && strings.HasPrefix(f, name) {
				return true
			}
		case len(f) == 2 && f[0] == '-':
			if strings.HasPrefix(name, "-") && strings.Contains(name[1:], f[1:]) {
				return true
			}
		case f == name:
			return true
		}
	}
	return false
}

// option is a flag with its value, if it takes one.
type option struct {
	name  string
	value word
}

// options reads the flags before the first operand. Those listed in valued take a value.
func options(args []word, valued string) (opts []option, rest []word) {
	for len(args) > 0 && strings.HasPrefix(args[0].text, "-") && args[0].text != "-" {
		arg := args[0]
		args = args[1:]
		take := func(name, attached string) {
			value := arg
			value.text = attached
			if attached == "" && len(args) > 0 {
				value, args = args[0], args[1:]
			}
			opts = append(opts, option{name, value})
		}
		if arg.text == "--" {
			break
		}
		if strings.HasPrefix(arg.text, "--") {
			if name, value, _ := strings.Cut(arg.text, "="); isFlag(name, valued) {
				take(name, value)
			} else {
				opts = append(opts, option{name: name})
			}
			continue
		}
		for i := 1; i < len(arg.text); i++ {
			name := "-" + arg.text[i:i+1]
			if among(valued, name) {
				take(name, arg.text[i+1:])
				break
			}
			opts = append(opts, option{name: name})
		}
	}
	return opts, args
}

// permuted is options for programs that accept flags after operands.
func permuted(args []word, valued string) (opts []option, operands []word) {
	var tail []word
	if i := slices.IndexFunc(args, func(w word) bool { return w.text == "--" }); i >= 0 {
		args, tail = args[:i], args[i+1:]
	}
	for len(args) > 0 {
		more, rest := options(args, valued)
		opts = append(opts, more...)
		if len(rest) == 0 {
			break
		}
		operands, args = append(operands, rest[0]), rest[1:]
	}
	return opts, append(operands, tail...)
}

func values(opts []option, flags string) (out []word) {
	for _, o := range opts {
		if isFlag(o.name, flags) {
			out = append(out, o.value)
		}
	}
	return out
}

func given(opts []option, flags string) bool { return len(values(opts, flags)) > 0 }
