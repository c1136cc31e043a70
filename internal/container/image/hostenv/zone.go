package hostenv

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/nestbox/nestbox/internal/container/image/hostroot"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

const (
	zoneDir = "/usr/share/zoneinfo"
	// unnamedZone is where an image has a zone that the host knows only as a file.
	unnamedZone = protocol.Root + "/localtime"
	maxZoneSize = 1 << 20
)

// TimeZone returns the variable that gives commands the user's time zone, and the file that an image needs for it.
// hostZones says that the image has this machine's zones and its /etc/localtime.
func TimeZone(hostZones bool) (env []string, files []hostroot.File) {
	return timeZone("/etc/localtime", hostZones)
}

func timeZone(localtime string, hostZones bool) (env []string, files []hostroot.File) {
	value, set := os.LookupEnv("TZ")
	name := strings.TrimPrefix(value, ":")
	if !set {
		name = localtime
	}
	source := name
	if !filepath.IsAbs(name) {
		source = filepath.Join(zoneDir, name)
	} else if target, err := os.Readlink(name); err == nil && strings.Contains(target, "/zoneinfo/") {
		// Java and Node.js go by the name.
		_, name, _ = strings.Cut(target, "/zoneinfo/")
	}
	data := readRegular(source, maxZoneSize)
	isZone := bytes.HasPrefix(data, []byte("TZif"))
	switch {
	case !set && (hostZones || !isZone || slices.Contains([]string{"UTC", "Etc/UTC"}, name)):
		return nil, nil
	case !isZone:
		// It is a rule, such as CET-1CEST.
		return []string{"TZ=" + value}, nil
	case !filepath.IsLocal(name):
		return []string{"TZ=:" + unnamedZone}, []hostroot.File{{Name: unnamedZone[1:], Mode: 0o644, Data: data}}
	case !hostZones:
		files = []hostroot.File{{Name: filepath.Join(zoneDir[1:], name), Mode: 0o644, Data: data}}
	}
	return []string{"TZ=" + name}, files
}

// readRegular returns up to limit bytes of a regular file, and nothing of anything else.
func readRegular(path string, limit int64) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, _ := io.ReadAll(io.LimitReader(file, limit))
	return data
}
