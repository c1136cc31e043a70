package gitsync

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/gitfilter"
	"github.com/nestbox/nestbox/internal/workspace/gitsettings"
)

// maxKnownCopies bounds the content that is kept so that filtered files can be checked out again.
const maxKnownCopies = 64 << 20

// stagedFile is an entry of the index.
type stagedFile struct {
	path, blob string
	// The stat data is that of the file which git last found to have the blob.
	ctime, mtime time.Time
	size         uint32
}

// writeKnown records what the user's filters have made of each file that is unchanged since git last looked at it. The
// index says so, and no filter runs.
func (r *Repo) writeKnown(w *writer, index content) error {
	g, err := r.session(context.Background())
	if err != nil {
		return err
	}
	defer g.close()
	attributes := r.user.Attributes.Data
	if inWorkspace := r.user.Attributes.Path; inWorkspace != "" {
		attributes, _ = readFile(r.root, strings.TrimPrefix(inWorkspace, r.root+"/"), maxSmallFile)
	}
	scratch := newWriter(g.scratch, g.owner)
	scratch.file("index", index)
	scratch.file("attributes", content{data: attributes})
	if err := scratch.close(); err != nil {
		return err
	}
	g = g.with("GIT_INDEX_FILE=" + filepath.Join(g.scratch, "index"))
	left := maxKnownCopies
	for _, filter := range r.user.Filters {
		files, err := g.filteredFiles(filter)
		if err != nil {
			return err
		}
		for _, f := range files {
			data, unchanged := r.readUnchanged(f)
			// Stat data that is newer than the index vouches for nothing.
			if !unchanged || f.mtime.After(index.modified) {
				continue
			}
			known := gitfilter.Known{Blob: f.blob, Sum: gitfilter.Sum(data)}
			if filter.Smudges && len(data) <= left {
				known.Content, left = data, left-len(data)
			}
			w.file(gitfilter.KnownName(f.path), content{data: known.Encode()})
		}
	}
	return nil
}

// filteredFiles lists the files whose blob is just what the filter printed, or that with other line endings.
func (g *session) filteredFiles(filter gitsettings.Filter) ([]stagedFile, error) {
	// A pathspec cannot spell other names.
	if strings.Trim(strings.ToLower(filter.Name), "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return nil, nil
	}
	// With an empty work tree, git reads the attributes files from the index.
	output, err := g.run("", "-c", "core.attributesFile="+filepath.Join(g.scratch, "attributes"),
		"ls-files", "--stage", "--debug", "-z", ":(attr:filter="+filter.Name+" !working-tree-encoding)")
	var files []stagedFile
	for output != "" {
		entry, rest, _ := strings.Cut(output, "\x00")
		info, path, _ := strings.Cut(entry, "\t")
		// Five lines of stat data follow each entry.
		debug := append(strings.SplitN(rest, "\n", 6), "")
		f := stagedFile{path: path}
		var mode, stage, ignored, ctime, ctimeNano, mtime, mtimeNano int64
		_, err := fmt.Sscanf(strings.Join(strings.Fields(info+" "+strings.Join(debug[:min(5, len(debug))], " ")), " "),
			"%o %s %d ctime: %d:%d mtime: %d:%d dev: %d ino: %d uid: %d gid: %d size: %d",
			&mode, &f.blob, &stage, &ctime, &ctimeNano, &mtime, &mtimeNano,
			&ignored, &ignored, &ignored, &ignored, &f.size)
		if err != nil || len(debug) < 6 {
			return nil, fmt.Errorf("git ls-files printed %.80q", entry)
		}
		f.ctime, f.mtime, output = time.Unix(ctime, ctimeNano), time.Unix(mtime, mtimeNano), debug[5]
		if stage == 0 {
			files = append(files, f)
		}
	}
	return files, err
}

func (r *Repo) readUnchanged(f stagedFile) ([]byte, bool) {
	if r.user.options.Secret(filepath.Join(r.root, f.path)) {
		return nil, false
	}
	data, before, err := safefs.ReadBelow(r.root, f.path, min(int64(f.size), maxLargeFile))
	if err != nil {
		return nil, false
	}
	after, err := safefs.StatBelow(r.root, f.path)
	return data, err == nil && after == before && after.Size == int64(f.size) &&
		after.Mtime == f.mtime.UnixNano() && after.Ctime == f.ctime.UnixNano()
}
