package risk

import (
	"regexp"
	"sync"
)

// patterns recognise sed and awk programs. They are compiled on first use.
var patterns struct {
	once                                     sync.Once
	sedReads, awkData, awkEffects, awkSystem *regexp.Regexp
}

func compilePatterns() {
	const address = `\d+|[$,~+!{};\s]|/(?:\\.|[^\\/])*/I?`
	substitute := ""
	for _, d := range []string{"/", `\|`, "#", ",", ":", "@", "!", "%"} {
		field := `(?:\\.|[^\\` + d + `])*` + d
		substitute += `|[sy]` + d + field + field + `[gpiImM\d]*`
	}
	// Only what is known to read matches, so an unusual program is medium.
	patterns.sedReads = regexp.MustCompile(
		`^(?:` + address + substitute + `|[pPdDnNgGhHxlqQz=]|[:bt] ?\w*(?:[;\n]|$))*$`)
	patterns.awkData = regexp.MustCompile(
		`"(?:\\.|[^\\"\n])*"|(?:\|\||[~({&!])\s*/(?:\\.|[^\\/\n])*/|^\s*/(?:\\.|[^\\/\n])*/|\|\|`)
	patterns.awkEffects = regexp.MustCompile(`system|@|\||\bprintf?\b[^;{}]*>`)
	patterns.awkSystem = regexp.MustCompile(`system\s*\(\s*"((?:\\.|[^\\"])*)"`)
}

// programText gives the text of a sed or awk program, from -e or else the first operand.
func programText(opts []option, operands []word) []word {
	patterns.once.Do(compilePatterns)
	if texts := values(opts, "-e --expression --source"); len(texts) > 0 {
		return texts
	}
	return operands[:min(1, len(operands))]
}

func sed(c call) {
	opts, operands := permuted(c.args, "-e -f -l --expression --file --line-length")
	if given(opts, "-i -I --in-place") {
		c.raise(Medium, "edits files in place")
		return
	}
	reads := !given(opts, "-f --file")
	for _, p := range programText(opts, operands) {
		reads = reads && p.known() && patterns.sedReads.MatchString(p.text)
	}
	if !reads {
		c.raise(Medium, "may write files or run commands")
	}
}

func awk(c call) {
	opts, operands := options(c.args,
		"-F -v -f -e -i -l -E --field-separator --assign --file --source --include --load")
	reads := !given(opts,
		"-f -i -l -E -o -p -d --file --include --load --exec --profile --pretty-print --dump-variables")
	for _, p := range programText(opts, operands) {
		reads = reads && p.known() && !patterns.awkEffects.MatchString(patterns.awkData.ReplaceAllString(p.text, " "))
		for _, m := range patterns.awkSystem.FindAllStringSubmatch(p.text, -1) {
			c.code(literal(unescape(m[1], `\"`)))
		}
	}
	if !reads {
		c.raise(Medium, "may write files or run commands")
	}
}

// secondOperand rates filters whose second operand is an output file.
func secondOperand(c call) {
	valued := "-f -s -w"
	if c.name == "xxd" {
		valued = "-c -g -l -s -o"
	}
	if _, files := permuted(c.args, valued); len(files) > 1 {
		c.r.write(files[1], true)
	}
}
