package risk

import (
	"slices"
	"strings"
	"sync"
)

func trim(args []word, text string) []word {
	if len(args) > 0 && args[0].text == text {
		return args[1:]
	}
	return args
}

func wrapper(valued string, skip int) func(call) {
	return func(c call) {
		opts, rest := options(c.args, valued)
		if c.name == "time" && given(opts, "-o --output") {
			c.raise(Medium, "writes a file")
		}
		c.run(rest[min(skip, len(rest)):])
	}
}

// run rates a wrapped command, after any NAME=value words.
func (c call) run(argv []word) {
	for len(argv) > 0 && strings.Contains(argv[0].text, "=") {
		name, _, _ := strings.Cut(argv[0].text, "=")
		c.r.assign(name)
		c.r.forget(name)
		argv = argv[1:]
	}
	c.r.command(argv, c.sc)
}

// code rates a word that a shell will parse.
func (c call) code(w word) {
	if w.download {
		c.raise(Forbidden, "runs a download as code")
	} else if !w.known() {
		c.raise(Medium, "runs text that is partly computed")
	}
	dirs := c.r.dirs
	c.sc.flow = c.sc.flow.handedTo(c.name)
	c.r.script(w.text, c.sc)
	if c.name != "eval" {
		c.r.dirs = dirs
	}
}

func shell(c call) {
	args := slices.Clone(c.args)
	for i, a := range args {
		if strings.HasPrefix(a.text, "+") {
			args[i].text = "-" + a.text[1:]
		}
	}
	opts, rest := options(args, "-o -O --rcfile --init-file")
	switch {
	case given(opts, "-c") && len(rest) > 0:
		c.code(rest[0])
	case given(opts, "--version --help"):
	case given(opts, "-s"):
		c.scriptFile(nil, true)
	default:
		c.scriptFile(rest, true)
	}
}

// scriptFile rates running the file that the first operand names, or stdin.
func (c call) scriptFile(operands []word, isShell bool) {
	stdin := len(operands) == 0 || among("- /dev/stdin /dev/fd/0 /proc/self/fd/0", operands[0].text)
	switch {
	case !stdin && operands[0].download:
		c.raise(Forbidden, "runs a download as code")
	case stdin && c.sc.piped:
		c.sc.stage.runsInput = true
	case !isShell:
	case stdin && c.sc.input != nil:
		text := *c.sc.input
		c.sc.input = nil
		c.code(text)
	case stdin || operands[0].text == unknown && strings.HasPrefix(operands[0].shown, "<("):
		c.r.raiseAlone(printable(c.name) + " runs commands that cannot be seen")
	default:
		c.raise(Medium, "runs a script")
	}
}

func interpreter(c call) {
	inline, valued := "-e -E -p --eval --print", "-I -M -r --require"
	switch {
	case strings.HasPrefix(c.name, "py"):
		inline, valued = "-c -m", "-W -X"
	case strings.HasPrefix(c.name, "php"):
		inline, valued = "-r -R", "-d"
	case strings.HasPrefix(c.name, "perl"), strings.HasPrefix(c.name, "ruby"):
		inline = "-e -E"
	}
	opts, rest := options(c.args, inline+" "+valued)
	code := values(opts, inline)
	if len(code) == 0 && given(opts, "--version --help") {
		return
	}
	if len(code) == 0 {
		c.scriptFile(trim(rest, "run"), false)
		return
	}
	program := join(code)
	evaluates := strings.Contains(program.text, "exec(") || strings.Contains(program.text, "eval(") &&
		!strings.Contains(program.text, "literal_eval(")
	if program.download {
		c.raise(Forbidden, "runs a download as code")
	} else if c.sc.piped && evaluates {
		c.sc.stage.runsInput = true
	}
}

func echo(c call) {
	_, rest := options(c.args, "")
	out := join(rest)
	if c.name == "printf" && len(rest) > 0 && strings.Contains(rest[0].text, "%") {
		out.text = unknown
		if len(rest) == 2 && among(`%s %s\n`, rest[0].text) {
			out = rest[1]
		}
	}
	if (c.name == "printf" || c.has("-e")) && strings.Contains(out.text, `\`) {
		out.text = decode(out.text)
	}
	c.sc.stage.output = &out
}

// service rates what `svc start` runs. The host rates it again, when the words are known.
func service(c call) {
	if i := slices.IndexFunc(c.args, func(w word) bool { return w.text == "--" }); i >= 0 {
		c.run(c.args[i+1:])
	}
}

func trap(c call) {
	if _, rest := options(c.args, ""); len(rest) > 1 && rest[0].text != "-" {
		c.code(rest[0])
	}
}

func alias(c call) {
	for _, a := range c.args {
		if _, body, ok := strings.Cut(a.text, "="); ok {
			a.text = body
			c.code(a)
		}
	}
}

func envCommand(c call) {
	opts, rest := options(trim(c.args, "-"), "-u -C -S -a --unset --chdir --split-string --argv0")
	dirs := c.r.dirs
	for _, dir := range values(opts, "-C --chdir") {
		c.r.dirs = c.r.paths(dir)
	}
	if split := values(opts, "-S --split-string"); len(split) > 0 {
		c.code(join(slices.Concat([]word{literal("env")}, split, rest)))
	} else {
		c.run(trim(rest, "-"))
	}
	c.r.dirs = dirs
}

func commandBuiltin(c call) {
	if opts, rest := options(c.args, ""); !given(opts, "-v -V") {
		c.run(rest)
	}
}

func commandFlag(c call) {
	opts, _ := permuted(c.args, "-c --command")
	for _, w := range values(opts, "-c --command") {
		c.code(w)
	}
}

func runner(c call) {
	if len(c.args) > 0 && among("run exec", c.args[0].text) {
		_, rest := options(c.args[1:], "-n -p --name --with --python --project --extra --group --directory")
		c.run(rest)
	}
}

func watch(c call) {
	opts, rest := options(c.args, "-n -j --interval --jobs")
	if given(opts, "-x --exec") {
		c.run(rest)
	} else {
		c.code(join(rest))
	}
}

// fill replaces the placeholder of find or xargs, such as {}, with unknown.
func fill(argv []word, mark string, download bool) []word {
	argv = slices.Clone(argv)
	for i, w := range argv {
		if mark != "" && strings.Contains(w.text, mark) {
			argv[i].text, argv[i].download = strings.ReplaceAll(w.text, mark, unknown), w.download || download
		}
	}
	return argv
}

func xargs(c call) {
	opts, rest := options(c.args,
		"-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars")
	if len(rest) == 0 {
		return
	}
	switch marks := values(opts, "-I -J"); {
	case len(marks) > 0:
		rest = fill(rest, marks[0].text, c.sc.piped)
	case given(opts, "-i --replace"):
		rest = fill(rest, "{}", c.sc.piped)
	case rest[0].text == "rm" && len(c.sc.names) > 0 && !given(opts, "-a --arg-file"):
		rest = slices.Concat(rest, c.sc.names)
	default:
		rest = append(slices.Clone(rest), word{text: unknown, download: c.sc.piped})
	}
	c.run(rest)
}

func find(c call) {
	found := sync.OnceValue(func() []word { return c.r.found(c.args) })
	if !slices.ContainsFunc(c.args, func(w word) bool { return among("-exec -execdir -printf -ls", w.text) }) {
		c.sc.stage.names = found()
	}
	for i := 0; i < len(c.args); i++ {
		switch arg := c.args[i].text; {
		case among("-name -iname -path -ipath -regex -iregex -printf", arg):
			i++
		case arg == "-delete":
			c.destroys("-delete deletes every match", found()...)
		case among("-fprint -fprint0 -fprintf -fls", arg):
			c.raise(Medium, "writes a file")
		case among("-exec -execdir -ok -okdir", arg):
			start := i + 1
			for i++; i < len(c.args); i++ {
				if end := c.args[i].text; end == ";" || end == "+" && strings.Contains(c.args[i-1].text, "{}") {
					break
				}
			}
			argv, matches := c.args[start:i], found()
			mark := slices.IndexFunc(argv, func(w word) bool { return w.text == "{}" })
			if mark > 0 && argv[0].text == "rm" && len(matches) == 1 {
				argv = slices.Concat(argv[:mark], matches, argv[mark+1:])
			}
			c.run(fill(argv, "{}", false))
			c.sc.stage.output = nil
		}
	}
}

func fd(c call) {
	if i := slices.IndexFunc(c.args, func(w word) bool { return isFlag(w.text, "-x -X --exec --exec-batch") }); i >= 0 {
		c.raise(Medium, "runs another program")
		c.run(append(fill(c.args[i+1:], "{}", false), word{text: unknown}))
	}
}
