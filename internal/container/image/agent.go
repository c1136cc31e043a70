package image

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/images"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/image/hostenv"
	"github.com/nestbox/nestbox/internal/container/image/hostroot"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

const (
	dirMode     = fs.ModeDir | 0o755
	tempDirMode = fs.ModeDir | fs.ModeSticky | 0o777
)

// chromiumFlags is read by Debian's Chromium. Its own sandbox needs namespaces, which a command cannot make.
const chromiumFlags = `export CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-sandbox"` + "\n"

// Agent describes the image that containers start from: a base with the guest and the user on top.
type Agent struct {
	// Base is the id of an image. If it is empty, the base is the skeleton root of the host image.
	Base string
	// HostFingerprint is hostroot.Fingerprint for the host image, and empty for any other.
	HostFingerprint string
	// ReadEtc replaces each entry of etc with the file of that name in Base's /etc, where there is one.
	ReadEtc func(etc map[string]string) error

	Guest Binary
	User  container.User
	// GitConfig is added to /etc/gitconfig.
	GitConfig string
	Inherited
}

// Inherited is what an image gets from this machine, whatever its base.
type Inherited struct {
	// OwnVarTmp makes the host image's /var/tmp a directory instead of a link to /tmp.
	OwnVarTmp bool
	// Files are added, and belong to the user if they are in $HOME. They must be small, since each start hashes them.
	Files       []hostroot.File
	Authorities hostenv.Authorities
}

// Recipe returns the recipe of images/Dockerfile.agent.
func (a Agent) Recipe() Recipe {
	base := cmp.Or(a.Base, "scratch")
	return Recipe{
		Name: "agent", Dockerfile: images.Agent, Offline: true, Guest: a.Guest, files: a.files,
		Args: map[string]string{"BASE": base, "OWNER": fmt.Sprintf("%d:%d", a.User.UID, a.User.GID)},
		key: fmt.Sprintf("%q %q %q %v %q %q %t %q %q", base, a.HostFingerprint, a.Guest.ID, a.User, a.GitConfig,
			images.Agent, a.OwnVarTmp, a.Files, a.Authorities.Stamp),
	}
}

// files returns the build context: the directory root, which is copied as it is, and home, which the user owns.
func (a Agent) files() ([]hostroot.File, error) {
	root, err := a.rootFiles()
	if err != nil {
		return nil, err
	}
	files := []hostroot.File{{Name: "root", Mode: dirMode}}
	for _, file := range root {
		file.Name = path.Join("root", file.Name)
		files = append(files, file)
	}
	// A new volume takes its owner from the image's directory at its mount point.
	for _, dir := range []string{
		protocol.Root, protocol.Home, protocol.Home + "/.cache", protocol.LayerDir, protocol.CopyDir,
		protocol.SkillsDir, protocol.StashDir,
		// npm fails to list the global packages without these. Its relative links from one to the other would also
		// break if either were a link to what an install has kept.
		protocol.Home + "/.local", protocol.Home + "/.local/bin", protocol.Home + "/.local/lib",
		protocol.Home + "/.local/lib/node_modules",
	} {
		files = append(files, hostroot.File{Name: "home" + strings.TrimPrefix(dir, protocol.Root), Mode: dirMode})
	}
	for _, file := range a.Files {
		file.Name = path.Join("root", file.Name)
		if inHome, ok := strings.CutPrefix(file.Name, "root"+protocol.Home+"/"); ok {
			file.Name = "home" + strings.TrimPrefix(protocol.Home, protocol.Root) + "/" + inHome
		}
		files = append(files, file)
	}
	return files, nil
}

func (a Agent) rootFiles() ([]hostroot.File, error) {
	etc := map[string]string{
		"passwd": "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n",
		"group":  "root:x:0:\nnogroup:x:65534:\n", "gitconfig": "",
	}
	if a.Authorities.Stamp != "" {
		for _, name := range hostenv.SystemBundles {
			etc[name] = ""
		}
	}
	var root []hostroot.File
	var err error
	if a.Base == "" {
		root, err = hostroot.Files()
	} else {
		err = a.ReadEtc(etc)
	}
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(root, func(f hostroot.File) bool { return f.Name == "var/tmp" }); i >= 0 && a.OwnVarTmp {
		root[i] = hostroot.File{Name: "var/tmp", Mode: tempDirMode}
	}
	if a.Authorities.Stamp != "" {
		var own []byte
		for _, name := range hostenv.SystemBundles {
			own = append(own, etc[name]...)
		}
		root = append(root, hostroot.File{Name: hostenv.BundlePath, Mode: 0o644, Data: a.Authorities.Bundle(own)})
	}
	root = append(root,
		hostroot.File{Name: "tmp", Mode: tempDirMode},
		hostroot.File{Name: "etc/chromium.d/nestbox", Mode: 0o644, Data: []byte(chromiumFlags)},
		hostroot.File{Name: "etc/passwd", Mode: 0o644, Data: withUser(etc["passwd"], a.User)},
		hostroot.File{Name: "etc/group", Mode: 0o644, Data: withGroup(etc["group"], a.User)},
		hostroot.File{Name: "etc/gitconfig", Mode: 0o644, Data: []byte(etc["gitconfig"] + "\n" + a.GitConfig)},
		hostroot.File{Name: protocol.Root, Mode: dirMode},
		hostroot.File{Name: protocol.BinDir, Mode: dirMode},
	)
	for _, name := range protocol.Commands() {
		root = append(root,
			hostroot.File{Name: protocol.BinDir + "/" + name, Mode: fs.ModeSymlink | 0o777, Link: protocol.GuestPath})
	}
	return root, nil
}

// withUser puts the user in place of any entry with the same name or uid, so that programs which ask the user
// database find the same home as those that read $HOME.
func withUser(passwd string, user container.User) []byte {
	rest := fmt.Sprintf("%d:%s:%s:/bin/sh", user.GID, user.Name, protocol.Home)
	return replaceEntry(passwd, user.Name, user.UID, rest)
}

func withGroup(group string, user container.User) []byte {
	if strings.Contains(group, fmt.Sprintf(":x:%d:", user.GID)) {
		return []byte(group)
	}
	return replaceEntry(group, user.Name, user.GID, "")
}

func replaceEntry(database, name string, id int, rest string) []byte {
	out := fmt.Appendf(nil, "%s:x:%d:%s\n", name, id, rest)
	for line := range strings.Lines(database) {
		if fields := strings.Split(line, ":"); len(fields) > 2 && fields[0] != name && fields[2] != strconv.Itoa(id) {
			out = append(out, line...)
		}
	}
	return out
}
