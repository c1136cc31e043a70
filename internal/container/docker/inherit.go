package docker

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/image"
	"github.com/nestbox/nestbox/internal/container/image/hostenv"
	"github.com/nestbox/nestbox/internal/container/image/hostroot"
)

func detectLayout(setup container.Setup) hostroot.Layout {
	if setup.ShareTools {
		return hostroot.DetectWithTools(setup.Project)
	}
	return hostroot.Detect(setup.Project)
}

// inherit finds what the image gets from this machine, and returns the variables that lead commands to it.
func (e *Engine) inherit() []string {
	onHost := e.setup.Image == image.Host
	env, zone := hostenv.TimeZone(onHost)
	e.inherited = image.Inherited{
		Files: zone, Authorities: hostenv.FindAuthorities(), OwnVarTmp: e.info.mountsVarTmp(),
	}
	if onHost {
		layout := e.host.layout()
		e.inherited.Files = slices.Concat(zone, layout.Files)
		// Through the image's link to /tmp, a mount would get another real path than it has on the host.
		if slices.ContainsFunc(slices.Concat(e.setup.Shared, layout.Binds), inVarTmp) {
			e.inherited.OwnVarTmp = true
			e.common = append(e.common, container.Mount{Kind: container.Memory, Target: "/var/tmp"})
		}
	}
	return append(env, e.inherited.Authorities.Env()...)
}

func inVarTmp(path string) bool { return isWithin(path, "/var/tmp") }

// chooseUser puts the user that Setup.RunAs names in the owner's place. base is the image's id, or empty for the
// host image.
func (e *Engine) chooseUser(ctx context.Context, base string) (err error) {
	if e.setup.RunAs == "" {
		return nil
	}
	e.setup.User, err = container.FindUser(e.setup.RunAs, func() (string, error) { return e.passwdOf(ctx, base) })
	// A variant has the same user, whatever its image.
	e.setup.RunAs = ""
	return err
}

// passwdOf keeps a copy of an image's file, since it takes a container to read it.
func (e *Engine) passwdOf(ctx context.Context, base string) (string, error) {
	if base == "" {
		data, err := os.ReadFile("/etc/passwd")
		return string(data), err
	}
	dir, err := appdir.Support()
	if err != nil {
		return "", err
	}
	name := "passwd-" + strings.TrimPrefix(filepath.Base(base), "sha256:")
	if data, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
		return string(data), nil
	}
	etc := map[string]string{"passwd": ""}
	if err := e.readEtc(ctx, base, etc); err != nil {
		return "", err
	}
	_, err = appdir.SupportFile(name, etc["passwd"])
	return etc["passwd"], err
}
