package docker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/volume"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/guestsetup"
	"github.com/nestbox/nestbox/internal/container/image/hostpackages"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// The host image mounts its programs from this machine, so no commit holds what a set-up changes among them. Each such
// directory is therefore the lower side of an overlay, whose upper side is a volume. Later runs mount both read-only.

// hostLayer is the volume that holds the changes to one directory of this machine.
type hostLayer struct {
	Dir    string `json:"dir"`
	Volume string `json:"volume"`
}

// The suffixes of the other volumes of a hostLayer.
const workSuffix, writableSuffix, readOnlySuffix = "-work", "-rw", "-ro"

// preludeScript gets the package database on stdin. No package may start a server, and apt has only what is sent.
const preludeScript = protocol.GuestPath + " " + protocol.ModeSetup + " " + guestsetup.DoConceal + ` "$1" &&
rm -rf /etc/apt && tar -xpf - -C / --numeric-owner && if [ -d /var/lib/dpkg ]; then
	cd /usr/sbin && rm -f policy-rc.d && printf '#!/bin/sh\nexit 101\n' >policy-rc.d && chmod 755 policy-rc.d
fi`

// hostMounts returns the common mounts that show or hide this machine's programs.
func (e *Engine) hostMounts() []container.Mount {
	return slices.DeleteFunc(slices.Clone(e.common), func(m container.Mount) bool {
		return m.Kind == container.Bind && m.Source != m.Target
	})
}

func isWithin(path, dir string) bool { return strings.HasPrefix(path+"/", dir+"/") }

// layOverHost gives the draft writable layers in place of this machine's directories, and the prelude that fills them.
func (d *draft) layOverHost(ctx context.Context, options container.BuildOptions) error {
	if d.info.rootIsUser() {
		return container.NoHostLayers("a rootless engine cannot copy root's files")
	}
	user, fromHost := d.setup.User, d.hostMounts()
	conceal := guestsetup.Conceal{UID: uint32(user.UID), GID: uint32(user.GID)}
	for _, m := range fromHost {
		info, err := os.Stat(m.Source)
		switch {
		case m.Kind == container.Memory:
			conceal.Emptied = append(conceal.Emptied, m.Target)
		case err == nil && info.IsDir() && checkOverlayPath(m.Source) == nil:
			if err := d.addLayer(ctx, m.Source); err != nil {
				return err
			}
			conceal.Dirs = append(conceal.Dirs, m.Source)
		}
	}
	// What has no layer is left out, since nothing of it could be concealed from root.
	d.common = slices.DeleteFunc(d.common, func(m container.Mount) bool { return slices.Contains(fromHost, m) })

	archive, omitted, err := hostpackages.Archive(
		hostpackages.Options{Root: "/", User: user, Mounted: conceal.Dirs, Reachable: options.Reachable})
	argument, jsonErr := json.Marshal(conceal)
	d.prelude, d.omitted = &container.Spec{
		Argv: []string{"/bin/sh", "-c", preludeScript, "sh", string(argument)}, Stdin: bytes.NewReader(archive),
	}, omitted
	return errors.Join(err, jsonErr)
}

func (d *draft) addLayer(ctx context.Context, dir string) error {
	layer := hostLayer{Dir: dir, Volume: fmt.Sprintf("nestbox-setup-%s-%d", d.id, len(d.hostLayers))}
	upper, upperErr := d.api.VolumeCreate(ctx, volume.CreateOptions{Name: layer.Volume, Labels: d.draftLabels})
	work, workErr := d.api.VolumeCreate(ctx,
		volume.CreateOptions{Name: layer.Volume + workSuffix, Labels: d.draftLabels})
	if err := errors.Join(upperErr, workErr); err != nil {
		return err
	}
	if err := checkOverlayPath(upper.Mountpoint); err != nil {
		return container.NoHostLayers(err.Error())
	}
	// With metacopy, a changed file would depend on the machine's staying as it is.
	options := d.overlay(dir, upper.Mountpoint, work.Mountpoint, "metacopy=off")
	options.Labels = d.draftLabels
	d.hostLayers = append(d.hostLayers, layer)
	d.layered = append(d.layered,
		mount.Mount{Type: mount.TypeVolume, Source: layer.Volume + writableSuffix, Target: dir, VolumeOptions: options})
	return nil
}

// finishLayers returns the layers that hold anything. It removes the others, each of which would slow every start.
func (d *draft) finishLayers(ctx context.Context) (kept []hostLayer, err error) {
	if len(d.hostLayers) == 0 {
		return nil, nil
	}
	config, host := d.configure(nil)
	config.Entrypoint, host.Mounts = []string{protocol.GuestPath, protocol.ModeSetup, guestsetup.DoFilled}, nil
	for i, layer := range d.hostLayers {
		target := fmt.Sprintf("%s/%d", protocol.LayerDir, i)
		config.Entrypoint = append(config.Entrypoint, target)
		host.Mounts = append(host.Mounts, mount.Mount{
			Type: mount.TypeVolume, Source: layer.Volume, Target: target, ReadOnly: true,
			VolumeOptions: &mount.VolumeOptions{NoCopy: true},
		})
	}
	var filled []bool
	if err := d.runHelper(ctx, config, host, removeTimeout, &filled); err != nil {
		return nil, err
	}
	for i, layer := range d.hostLayers {
		needless := []string{layer.Volume + writableSuffix, layer.Volume + workSuffix}
		if i < len(filled) && !filled[i] {
			needless = append(needless, layer.Volume)
		} else {
			kept = append(kept, layer)
		}
		for _, name := range needless {
			if _, err := d.removeVolume(ctx, name); err != nil {
				return nil, err
			}
		}
	}
	return kept, nil
}

// readOnlyLayer returns the mount that shows a directory of this machine as a set-up has left it. All runs share its
// volume, so that none waits for one to be made.
func (e *Engine) readOnlyLayer(ctx context.Context, layer hostLayer) (mount.Mount, error) {
	upper, err := e.api.VolumeInspect(ctx, layer.Volume)
	options := fmt.Sprintf("lowerdir=%s:%s,redirect_dir=on", upper.Mountpoint, layer.Dir)
	return mount.Mount{
		Type: mount.TypeVolume, Source: layer.Volume + readOnlySuffix, Target: layer.Dir, ReadOnly: true,
		VolumeOptions: &mount.VolumeOptions{NoCopy: true, Labels: upper.Labels, DriverConfig: overlayDriver(options)},
	}, err
}
