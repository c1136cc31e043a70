package risk

import (
	"iter"
	"path"
	"slices"
	"strings"
)

// Loss is what the deletion of a path would cost.
type Loss int

// The losses, worst first.
const (
	// LosesUnknown may be for good.
	LosesUnknown Loss = iota
	// LosesWork is of files that undo brings back.
	LosesWork
	// LosesNothing is of temporary files, or of ignored ones that undo brings back.
	LosesNothing
)

// Sandbox is what a run knows of a command's container. With it, a command is rated by what it can really destroy, and
// not by its form alone.
type Sandbox struct {
	// Env holds the variables that the script starts with, as NAME=VALUE, or as NAME for one that is not set. A later
	// entry wins. Reasons may quote a value, so it must hold no secret.
	Env []string
	// Loss is given an absolute, clean path, which is a pattern for path.Match if glob is set.
	Loss func(path string, glob bool) Loss
	// AllUndoable says that undo covers every file of the user's that the command can write.
	AllUndoable bool
}

// The sandbox is asked about no path that is longer than Linux takes, and about only so many bytes of paths for one
// script, since each of their directories costs time and memory. Any other path may be lost for good.
const (
	maxPathLength = 4096
	maxAskedBytes = 256 << 10
)

// loss returns the worst that the deletion of any of the files would cost.
func (r *rater) loss(files ...word) Loss {
	sandbox := r.env.Sandbox
	if sandbox == nil || len(files) == 0 {
		return LosesUnknown
	}
	worst, unnamed := LosesNothing, LosesUnknown
	if sandbox.AllUndoable {
		unnamed = LosesWork
	}
	for _, f := range files {
		// Below a known directory, a part that is not known may be any name.
		if !f.known() && !strings.HasPrefix(f.text, unknown) {
			f.text, f.glob = strings.ReplaceAll(f.text, unknown, "*"), true
		}
		climbs := strings.Contains(f.text, "..") && (f.glob || strings.Contains(f.text, fromMktemp))
		for _, p := range r.paths(f) {
			if p == "" || f.split || climbs {
				worst = min(worst, unnamed)
				continue
			}
			for one := range alternatives(p, f.glob) {
				r.askedBytes += len(one)
				if len(one) > maxPathLength || r.askedBytes > maxAskedBytes {
					return LosesUnknown
				}
				worst = min(worst, sandbox.Loss(one, f.glob))
			}
		}
	}
	return worst
}

// alternatives writes out one list such as {a,b}. Any further braces could stand for any path.
func alternatives(p string, glob bool) iter.Seq[string] {
	before, rest, opened := strings.Cut(p, "{")
	list, after, closed := strings.Cut(rest, "}")
	if !glob || !opened || !closed {
		return slices.Values([]string{p})
	}
	if strings.Contains(rest, "{") {
		return slices.Values([]string{"/"})
	}
	return func(yield func(string) bool) {
		for item := range strings.SplitSeq(list, ",") {
			if !yield(path.Clean(before + item + after)) {
				return
			}
		}
	}
}

// destroys raises a command to high, unless the files that it would destroy are no loss.
func (c call) destroys(why string, files ...word) {
	if c.r.loss(files...) != LosesNothing {
		c.raise(High, why)
	} else {
		c.raise(Medium, "changes only temporary or ignored files")
	}
}

func rm(c call) {
	opts, files := permuted(c.args, "")
	if given(opts, "-r -R --recursive") {
		c.destroys("deletes folders recursively", files...)
	}
	for _, f := range files {
		if f.glob && strings.Trim(path.Base(f.text), "*.") == "" {
			c.destroys("deletes every file in a folder", f)
		}
		if c.r.env.UID != 0 || c.r.loss(f) != LosesUnknown {
			continue
		}
		for _, p := range c.r.paths(f) {
			if !strings.HasPrefix(p, "/tmp/") || f.glob && strings.Contains(f.text, "..") {
				c.raise(High, "deletes outside /tmp as root")
			}
		}
	}
}

// permissions rates chmod and its like. Their first operand is the mode or the owner.
func permissions(c call) {
	if c.has("-R --recursive") {
		_, operands := permuted(c.args, "")
		c.destroys("changes permissions recursively", operands[min(1, len(operands)):]...)
	}
}

func dd(c call) {
	var outputs []word
	for _, a := range c.args {
		if file, ok := strings.CutPrefix(a.text, "of="); ok || !a.known() {
			a.text = file
			outputs = append(outputs, a)
		}
	}
	toNull := len(outputs) == 1 && outputs[0].text == "/dev/null"
	if c.r.env.Sandbox != nil && (len(outputs) == 0 || toNull) {
		c.raise(Medium, "copies raw data")
		return
	}
	c.destroys("overwrites raw data", outputs...)
}

func gitClean(c call) {
	opts, _ := permuted(c.args, "-e --exclude")
	onlyIgnored := given(opts, "-X") && !given(opts, "-e --exclude")
	if !given(opts, "-n --dry-run") && (!onlyIgnored || c.r.env.Sandbox == nil || !c.r.env.Sandbox.AllUndoable) {
		c.raise(High, "deletes untracked files")
	}
}

// found returns patterns that stand for what find's actions get. It returns none where they could mislead.
func (r *rater) found(args []word) (patterns []word) {
	roots := slices.IndexFunc(args, func(w word) bool { return strings.HasPrefix(w.text, "-") || among("( !", w.text) })
	if roots < 0 {
		roots = len(args)
	}
	if r.loss(args[:roots]...) == LosesNothing {
		return args[:roots]
	}
	tests := args[roots:]
	name := slices.IndexFunc(tests, func(w word) bool { return w.text == "-name" }) + 1
	widens := slices.ContainsFunc(tests, func(w word) bool { return among("-o -or , -follow", w.text) })
	tooLate := slices.ContainsFunc(tests[:name], func(w word) bool {
		return among("-delete -exec -execdir -print -print0", w.text)
	})
	if name == 0 || name == len(tests) || widens || tooLate || name > 1 && among("! -not (", tests[name-2].text) {
		return nil
	}
	for _, root := range args[:roots] {
		// The matches may be at any depth, so undo must cover all that is below.
		if r.loss(root) == LosesUnknown {
			return nil
		}
		root.text, root.glob = root.text+"/"+tests[name].text, true
		patterns = append(patterns, root)
	}
	return patterns
}
