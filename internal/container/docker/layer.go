package docker

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	containertypes "github.com/docker/docker/api/types/container"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/image/hostroot"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// agentFiles returns the build context of images/Dockerfile.agent.
func (e *Engine) agentFiles(ctx context.Context, base, gitconfig string) ([]hostroot.File, error) {
	binary, err := os.ReadFile(e.guest.Path)
	if err != nil {
		return nil, err
	}
	etc := map[string]string{"passwd": "root:x:0:0:root:/root:/bin/sh\n", "group": "root:x:0:\n", "gitconfig": ""}
	var root []hostroot.File
	if e.setup.Image == imageHost {
		root, err = hostroot.Files()
		// Podman mounts a tmpfs of its own on /var/tmp, which through this link would cover /tmp.
		if i := slices.IndexFunc(root, func(f hostroot.File) bool { return f.Name == "var/tmp" }); i >= 0 && e.info.Podman {
			root[i] = hostroot.File{Name: "var/tmp", Mode: fs.ModeDir | fs.ModeSticky | 0o777}
		}
	} else {
		err = e.readEtc(ctx, base, etc)
	}
	if err != nil {
		return nil, err
	}
	const dir = fs.ModeDir | 0o755
	root = append(root,
		hostroot.File{Name: "tmp", Mode: fs.ModeDir | fs.ModeSticky | 0o777},
		hostroot.File{Name: "etc/passwd", Mode: 0o644, Data: withUser(etc["passwd"], e.setup.User)},
		hostroot.File{Name: "etc/group", Mode: 0o644, Data: withGroup(etc["group"], e.setup.User)},
		hostroot.File{Name: "etc/gitconfig", Mode: 0o644, Data: []byte(etc["gitconfig"] + "\n" + gitconfig)},
		hostroot.File{Name: protocol.Root, Mode: dir},
		hostroot.File{Name: protocol.BinDir, Mode: dir},
		hostroot.File{Name: protocol.GuestPath, Mode: 0o755, Data: binary},
		hostroot.File{Name: protocol.ServicePath, Mode: fs.ModeSymlink | 0o777, Link: protocol.GuestPath},
		hostroot.File{Name: protocol.AgentPath, Mode: fs.ModeSymlink | 0o777, Link: protocol.GuestPath},
	)
	files := []hostroot.File{{Name: "root", Mode: dir}}
	for _, file := range root {
		file.Name = path.Join("root", file.Name)
		files = append(files, file)
	}
	// A new volume takes its owner from the image's directory at its mount point.
	home := path.Join("home", path.Base(protocol.Home))
	for _, name := range []string{"home", home, home + "/.cache", path.Join("home", path.Base(protocol.LayerDir)), path.Join("home", path.Base(protocol.CopyDir))} {
		files = append(files, hostroot.File{Name: name, Mode: dir})
	}
	return files, nil
}

// readEtc replaces each named file of etc with the base image's own, from a container that is never started.
func (e *Engine) readEtc(ctx context.Context, base string, etc map[string]string) (err error) {
	config := &containertypes.Config{Image: base, Entrypoint: []string{protocol.GuestPath}, Labels: e.labels()}
	created, err := e.api.ContainerCreate(ctx, config, &containertypes.HostConfig{NetworkMode: "none"}, nil, nil, "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.removeContainer(ctx, created.ID)) }()
	for name := range etc {
		archive, _, err := e.api.CopyFromContainer(ctx, created.ID, "/etc/"+name)
		if cerrdefs.IsNotFound(err) {
			continue
		} else if err != nil {
			return err
		}
		r := tar.NewReader(archive)
		header, err := r.Next()
		if err == nil && header.Typeflag == tar.TypeReg {
			var data []byte
			data, err = io.ReadAll(io.LimitReader(r, 1<<20))
			etc[name] = string(data)
		}
		if err = errors.Join(err, archive.Close()); err != nil {
			return err
		}
	}
	return nil
}

// withUser puts the user in place of any entry with the same name or uid, so that programs which ask the user
// database find the same home as those that read $HOME.
func withUser(passwd string, user container.User) []byte {
	return replaceEntry(passwd, user.Name, user.UID, fmt.Sprintf("%d:%s:%s:/bin/sh", user.GID, user.Name, protocol.Home))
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
