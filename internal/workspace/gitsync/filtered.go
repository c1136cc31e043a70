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

// Every export reads and hashes the filtered files that it records, so these bound them in total.
const (
	maxKnownFiles = 1000
	maxKnownBytes = 32 << 20
)

// knownBudget is what is left of those limits.
type knownBudget struct{ files, bytes int64 }

// take reports whether a file fits, and if so counts it.
func (b *knownBudget) take(size int64) bool {
	if b.files == 0 || size > b.bytes {
		return false
	}
	b.files, b.bytes = b.files-1, b.bytes-size
	return true
}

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
	left := &knownBudget{files: maxKnownFiles, bytes: maxKnownBytes}
	for _, filter := range r.user.Filters {
		files, err := g.filteredFiles(filter, left)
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
			if filter.Smudges {
				known.Content = data
			}
			w.file(gitfilter.KnownName(f.path), content{data: known.Encode()})
		}
	}
	return nil
}

// filteredFiles lists the files whose blob is just what the filter printed, or that with other line endings. It
// leaves out those that the budget has no room for.
func (g *session) filteredFiles(filter gitsettings.Filter, left *knownBudget) ([]stagedFile, error) {
	// A pathspec cannot spell other names.
	if strings.Trim(strings.ToLower(filter.Name), "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return nil, nil
	}
	// With an empty work tree, git reads the attributes files from the index.
	output, err := g.run("", "-c", "core.attributesFile="+filepath.Join(g.scratch, "attributes"),
		"ls-files", "--stage", "--debug", "-z", ":(attr:filter="+filter.Name+" !working-tree-encoding)")
	var files []stagedFile
	for output != "" && left.files > 0 {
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
		if stage == 0 && left.take(int64(f.size)) {
			files = append(files, f)
		}
	}
	return files, err
}

func (r *Repo) readUnchanged(f stagedFile) ([]byte, bool) {
	if r.user.options.Secret(filepath.Join(r.root, f.path)) {
		return nil, false
	}
	data, before, err := safefs.ReadBelow(r.root, f.path, int64(f.size))
	if err != nil {
		return nil, false
	}
	after, err := safefs.StatBelow(r.root, f.path)
	return data, err == nil && after == before && after.Size == int64(f.size) &&
		after.Mtime == f.mtime.UnixNano() && after.Ctime == f.ctime.UnixNano()
}
