package containertest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
)

// Busybox returns the tag of an image with sh but no bash, and with root as its only user.
func Busybox(t testing.TB) string {
	t.Helper()
	RequireDocker(t)
	return must(t, busybox)
}

// Debian returns the tag of a minimal system with bash and git. It is of the machine's own release, which makes
// it Ubuntu on Ubuntu.
func Debian(t testing.TB) string {
	t.Helper()
	RequireDocker(t)
	return must(t, debian)
}

// ToolboxBase returns the tag of Debian with all of the toolbox's packages, on which the toolbox builds without
// a network. It has no apt.
func ToolboxBase(t testing.TB) string {
	t.Helper()
	RequireDocker(t)
	return must(t, toolboxBase)
}

// Entrypoint returns the tag of Busybox with the settings that get in a sandbox's way: an ENTRYPOINT that
// complains and exits with 97, USER 4321, WORKDIR /from-image, ENV FROM_IMAGE=yes, VOLUME /data, and a HEALTHCHECK
// that creates /tmp/healthcheck-ran every second and fails.
func Entrypoint(t testing.TB) string {
	t.Helper()
	RequireDocker(t)
	return must(t, entrypoint)
}

const pathVariable = "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

var busybox = sync.OnceValues(func() (string, error) {
	return importImage("busybox", writeBusybox, pathVariable, `CMD ["sh"]`)
})

var debian = sync.OnceValues(func() (string, error) {
	return importImage("debian", writeDebian, pathVariable, `CMD ["bash"]`)
})

var toolboxBase = sync.OnceValues(func() (string, error) {
	return importImage("toolbox-base", writeToolboxBase, pathVariable, `CMD ["bash"]`)
})

var entrypoint = sync.OnceValues(func() (string, error) {
	base, err := busybox()
	if err != nil {
		return "", err
	}
	// docker import cannot set a HEALTHCHECK on every engine.
	dockerfile := "FROM " + base + `
WORKDIR /from-image
ENV FROM_IMAGE=yes
VOLUME /data
HEALTHCHECK --interval=1s CMD touch /tmp/healthcheck-ran; exit 1
USER 4321
ENTRYPOINT ["/bin/sh", "-c", "echo the ENTRYPOINT of the image ran >&2; exit 97"]
`
	return image("entrypoint", dockerfile, func(tag, _ string) error {
		cmd := command(context.Background(), "docker", "build", "--force-rm", "--tag", tag, "-")
		cmd.Stdin = strings.NewReader(dockerfile)
		_, err := output(cmd)
		return err
	})
})

// rootVersion is part of every imported image's name. Raise it when a write function changes what it
// writes, so that engines and caches stop serving the old files.
const rootVersion = "1"

// importImage makes an image of the tar file that write creates, and keeps that file for the next engine.
func importImage(name string, write func(tarball string) error, changes ...string) (string, error) {
	return image(name, rootVersion+strings.Join(changes, "\n"), func(tag, path string) error {
		tarball := path + "-" + rootVersion + ".tar"
		if _, err := os.Stat(tarball); err != nil {
			partial := path + "-partial.tar"
			defer os.Remove(partial)
			if err := write(partial); err != nil {
				return err
			}
			if err := os.Rename(partial, tarball); err != nil {
				return err
			}
		}
		args := []string{"import"}
		for _, change := range changes {
			args = append(args, "--change", change)
		}
		_, err := run("docker", append(args, tarball, tag)...)
		return err
	})
}

// image calls build unless the engine already has the image of this recipe.
func image(name, recipe string, build func(tag, cachePath string) error) (string, error) {
	sum := sha256.Sum256([]byte(recipe))
	tag := fmt.Sprintf("nestbox-test/%s:%x", name, sum[:4])
	err := locked(name, func(path string) error {
		if _, err := run("docker", "image", "inspect", tag); err == nil {
			return nil
		}
		return build(tag, path)
	})
	if err != nil {
		return "", fmt.Errorf("making the image %s: %w", tag, err)
	}
	return tag, nil
}
