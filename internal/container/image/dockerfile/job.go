package dockerfile

import (
	"crypto/sha256"
	"fmt"
	"io"
)

// Repository starts the name of every image that is built from a project's Dockerfile. None is ever pulled.
const Repository = "nestbox/project:"

// Job is a Build that is ready for an engine.
type Job struct {
	Build
	Files *Context
	// Masks stands for the user's choice of secret files. An image that was built under another is not used.
	Masks    string
	Rebuild  bool
	Progress io.Writer
}

// Image is the result of a Job. It is Stale if it was built from earlier files.
type Image struct {
	Name  string
	Stale bool
}

// Names returns the name of the image with exactly these files, and of the last that was built in this directory.
func (j Job) Names() (exact, latest string) {
	recipe := fmt.Sprintf("%q %q %q", j.Text, j.Target, j.Args)
	return imageName(recipe + j.Files.digest(false)), imageName(fmt.Sprintf("%s %q %q", recipe, j.Context, j.Masks))
}

func imageName(key string) string {
	return fmt.Sprintf("%s%.12x", Repository, sha256.Sum256([]byte(key)))
}

// MayBuild reports whether the files are as the user trusted them: a build runs them with the engine's network.
func (j Job) MayBuild() bool { return j.Trusted == "" || j.Trusted == j.Files.Digest() }

// Untrusted says why a Job may not build.
func (j Job) Untrusted() string {
	return fmt.Sprintf("files that %s copies have changed since you trusted it; to build with them, give --trust once",
		j.Path)
}
