package risk

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (r *rater) redirect(rd *syntax.Redirect, sc *scope) {
	if rd.Op == syntax.Hdoc || rd.Op == syntax.DashHdoc {
		var body word
		if rd.Hdoc != nil {
			if end := rd.Word.Lit(); end == "" || strings.Contains(end, `\`) {
				body = literal(rd.Hdoc.Lit())
			} else {
				body = r.parts(rd.Hdoc.Parts, "$`\\", *sc)
			}
		}
		sc.input, sc.piped = &body, sc.piped || body.download
		return
	}
	target := r.word(rd.Word, *sc)
	switch rd.Op {
	case syntax.WordHdoc:
		sc.input, sc.piped = &target, sc.piped || target.download
	case syntax.RdrIn:
		sc.input, sc.piped = nil, sc.piped || target.download
		if strings.HasPrefix(target.text, "/dev/tcp/") || strings.HasPrefix(target.text, "/dev/udp/") {
			r.downloads++
			sc.piped = true
			r.raise(Medium, "uses the network")
		}
	case syntax.DplIn:
	case syntax.DplOut:
		if strings.Trim(target.text, "0123456789-") != "" {
			r.write(target, true)
		}
	default:
		r.write(target, !among(">> &>> <>", rd.Op.String()))
	}
}

// maxDirLength is the length up to which a directory is followed, since each cd can add to it.
const maxDirLength = 1024

// paths gives every absolute path that a word may name, with "" for one that cannot be worked out.
func (r *rater) paths(w word) (out []string) {
	if !w.known() || strings.HasPrefix(w.text, "~") {
		return []string{""}
	}
	if path.IsAbs(w.text) {
		return []string{path.Clean(w.text)}
	}
	for _, dir := range r.dirs {
		if len(dir) > maxDirLength {
			dir = ""
		} else if dir != "" {
			dir = path.Join(dir, w.text)
		}
		out = append(out, dir)
	}
	return out
}

func (r *rater) write(target word, truncates bool) {
	for _, p := range r.paths(target) {
		switch {
		case among("/dev/null /dev/stdout /dev/stderr /dev/tty /dev/zero", p) || path.Dir(p) == "/dev/fd":
		case isDisk(p):
			r.raise(High, "writes to the device "+printable(p))
		case truncates && (p == "" || target.glob) && r.env.Uncovered:
			r.raise(High, "may overwrite a file, and undo is off")
		case truncates && p != "" && r.env.NotUndoable != nil && r.env.NotUndoable(p):
			r.raise(High, "overwrites "+printable(p)+", which undo does not cover")
		default:
			r.raiseAs(Medium, "writes "+printable(target.shown), "writes files")
		}
	}
}

func isDisk(p string) bool {
	return slices.ContainsFunc([]string{"sd", "hd", "vd", "xvd", "nvme", "mmcblk", "mapper/", "disk"},
		func(kind string) bool { return strings.HasPrefix(p, "/dev/"+kind) })
}

// mayBeIn adds the directories that the script is still in if a branch was not taken.
func (r *rater) mayBeIn(dirs []string) {
	all := slices.Concat(r.dirs, dirs)
	slices.Sort(all)
	r.dirs = slices.Compact(all)
	if len(r.dirs) > 16 {
		r.dirs = append(r.dirs[:15], "")
	}
}

func cd(c call) {
	_, rest := options(c.args, "")
	switch {
	case len(rest) == 0 && c.name == "cd":
		c.r.dirs = []string{c.r.env.Home}
	case len(rest) == 0 || rest[0].text == "-" || rest[0].glob:
		c.r.mayBeIn([]string{"", c.r.env.Dir})
	default:
		c.r.dirs = c.r.paths(rest[0])
	}
}

// cat passes a heredoc on to the next stage, unless it mixes in files.
func cat(c call) {
	if len(trim(c.args, "-")) == 0 {
		c.sc.stage.output = c.sc.input
	}
}

func tee(c call) {
	opts, files := permuted(c.args, "")
	for _, f := range files {
		c.r.write(f, !given(opts, "-a --append"))
	}
	c.sc.stage.output = c.sc.input
}
