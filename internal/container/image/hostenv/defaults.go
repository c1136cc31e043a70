// Package hostenv finds what the user's own processes inherit, and commands should too: the time zone, the locale,
// the umask and the certificate authorities. Nothing that it returns can be a secret.
package hostenv

import (
	"io/fs"
	"os"
	"syscall"
)

// umask can be read only by setting it, which is safe before any other goroutine runs.
var umask = func() fs.FileMode {
	mask := syscall.Umask(0)
	syscall.Umask(mask)
	return fs.FileMode(mask)
}()

// outputVariables change what tools write: the author and date of commits and packages, and reproducible builds.
var outputVariables = []string{
	"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL",
	"GIT_COMMITTER_DATE", "EMAIL", "DEBFULLNAME", "DEBEMAIL", "SOURCE_DATE_EPOCH", "ZERO_AR_DATE",
	"PYTHONDONTWRITEBYTECODE", "PYTHONHASHSEED", "PYTHONUTF8", "PAPERSIZE",
}

// Defaults are what an agent's commands inherit from this process.
type Defaults struct {
	// Env holds NAME=VALUE entries.
	Env []string
	// Umask is nil for the engine's.
	Umask *fs.FileMode
}

// Current returns this process's Defaults. hostLocales says that commands have this machine's locales.
func Current(hostLocales bool) Defaults {
	localeDir := ""
	if hostLocales {
		localeDir = "/usr/lib/locale"
	}
	// Whatever the user's mask, commands need their own files.
	d := Defaults{Env: locale(localeDir), Umask: new(umask & 0o077)}
	for _, name := range outputVariables {
		if value := os.Getenv(name); value != "" {
			d.Env = append(d.Env, name+"="+value)
		}
	}
	return d
}
