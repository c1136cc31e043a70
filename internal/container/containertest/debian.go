package containertest

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

func writeDebian(tarball string) error { return bootstrap(tarball, "git") }

func writeToolboxBase(tarball string) error {
	return bootstrap(tarball, "ca-certificates,curl,git,jq,procps,python3,python3-venv,ripgrep")
}

// bootstrap writes a minimal system with the packages of a comma-separated list.
func bootstrap(tarball, packages string) error {
	if _, err := exec.LookPath("mmdebstrap"); err != nil {
		return fmt.Errorf("mmdebstrap is missing: %w", errMissing)
	}
	// A derivative names the release that it is based on in UBUNTU_CODENAME or DEBIAN_CODENAME.
	release, err := run("sh", "-c",
		`. /etc/os-release && echo "${UBUNTU_CODENAME:-${DEBIAN_CODENAME:-$VERSION_CODENAME}}"`)
	if err != nil {
		return err
	}
	sources, err := aptSources(release)
	if err != nil {
		return err
	}
	cmd := command(context.Background(), "mmdebstrap", "--variant=essential", "--include="+packages,
		"--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/locale/*",
		"--dpkgopt=force-unsafe-io", release, tarball, "-")
	cmd.Stdin = strings.NewReader(sources)
	_, err = output(cmd)
	return err
}

// aptSources returns a sources.list of the places from which this machine gets the release's main packages.
func aptSources(release string) (string, error) {
	list, err := run("apt-get", "indextargets", "--no-release-info",
		"--format", "deb $(REPO_URI) $(RELEASE) $(COMPONENT)",
		"Identifier: Packages", "Component: main", "Release: "+release)
	if err != nil {
		return "", err
	}
	if list == "" {
		return "", fmt.Errorf("apt has no source for the main packages of %q: "+
			"add one to /etc/apt/sources.list", release)
	}
	lines := strings.Split(list, "\n")
	slices.Sort(lines)
	return strings.Join(slices.Compact(lines), "\n") + "\n", nil
}
