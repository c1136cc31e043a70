package containertest

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

//go:embed engine.sh
var engineScript string

// Setting is an engine, and a user of it, for the tests of a package to run again with.
type Setting struct {
	name, dir, host string
	// user is nil for root.
	user *syscall.Credential
}

// NewSetting starts an engine that only this test sees: podman, runsc, userns-remap, rootless-docker or
// rootless-podman. The setting non-root is the machine's engine instead, used through the group of its socket.
func NewSetting(t *testing.T, name string) *Setting {
	t.Helper()
	RequireDocker(t)
	if os.Getuid() != 0 {
		t.Skip("only root can start an engine, or be another user")
	}
	// The path of t.TempDir is too long for the engine's sockets, and closed to other users.
	dir, err := os.MkdirTemp("/tmp", "nestbox-engine-") //nolint:usetesting // See above.
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	check(t, os.Chmod(dir, 0o755))
	s := &Setting{name: name, dir: dir, host: "unix://" + dir + "/socket"}
	uid := unusedID()
	if name == "non-root" || strings.HasPrefix(name, "rootless-") {
		s.user = &syscall.Credential{Uid: uid, Gid: uid}
	}
	if name != "non-root" {
		s.start(t, uid)
		return s
	}
	s.host = Docker(t, "context", "inspect", "--format", "{{.Endpoints.docker.Host}}")[0]
	var socket syscall.Stat_t
	path, local := strings.CutPrefix(s.host, "unix://")
	if !local || syscall.Stat(path, &socket) != nil || socket.Mode&0o020 == 0 {
		t.Skipf("no group can use the engine at %s", s.host)
	}
	s.user.Groups = []uint32{socket.Gid}
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func unusedID() uint32 {
	for id := uint32(54321); ; id++ {
		if _, err := user.LookupId(strconv.Itoa(int(id))); err != nil {
			return id
		}
	}
}

func (s *Setting) start(t *testing.T, uid uint32) {
	t.Helper()
	for _, program := range map[string][]string{
		"podman": {"podman", "runc"}, "rootless-podman": {"podman", "runc", "newuidmap"}, "runsc": {"dockerd", "runsc"},
		"userns-remap": {"dockerd"}, "rootless-docker": {"dockerd", "rootlesskit", "newuidmap"},
	}[s.name] {
		if _, err := exec.LookPath(program); err != nil {
			unavailable(t, fmt.Errorf("%s is missing: %w", program, errMissing))
		}
	}
	var log bytes.Buffer
	cmd := command(context.Background(), "sh", "-c", engineScript, "engine.sh", s.name, s.dir, strconv.Itoa(int(uid)))
	// No container may get this variable of the engine's.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "ftp_proxy=NESTBOX_TEST_SECRET"}
	cmd.Stdout, cmd.Stderr = &log, &log
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS,
		Pdeathsig: syscall.SIGKILL,
	}
	cgroups := []string{filepath.Base(s.dir)}
	if s.name == "podman" && len(findCgroups("libpod_parent")) == 0 {
		cgroups = append(cgroups, "libpod_parent")
	}
	started, ended := make(chan error), make(chan struct{})
	go func() {
		defer close(ended)
		// The signal comes when the thread that started the engine ends.
		runtime.LockOSThread()
		started <- cmd.Start()
		_ = cmd.Wait()
	}()
	check(t, <-started)
	t.Cleanup(func() {
		// The kernel ends every process of a pid namespace before its first.
		_ = cmd.Process.Kill()
		<-ended
		for _, name := range cgroups {
			removeCgroups(name)
		}
		if t.Failed() {
			t.Logf("the engine's log ends:\n%s", log.Bytes()[max(0, log.Len()-2000):])
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	for command(ctx, "docker", "--host", s.host, "version").Run() != nil {
		select {
		case <-ended:
			t.Fatal("the engine ended")
		case <-ctx.Done():
			t.Fatal("the engine does not answer")
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// findCgroups looks in both layouts.
func findCgroups(name string) []string {
	v1, _ := filepath.Glob("/sys/fs/cgroup/*/" + name)
	v2, _ := filepath.Glob("/sys/fs/cgroup/" + name)
	return append(v1, v2...)
}

// removeCgroups removes what no namespace takes with it. The kernel keeps a cgroup that is in use.
func removeCgroups(name string) {
	var dirs []string
	for _, top := range findCgroups(name) {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
	}
	for _, dir := range slices.Backward(dirs) {
		_ = syscall.Rmdir(dir)
	}
}

// Load copies images from the machine's engine.
func (s *Setting) Load(t *testing.T, images ...string) {
	t.Helper()
	if s.name == "non-root" {
		return
	}
	for _, image := range images {
		archive := filepath.Join(s.dir, "image.tar")
		Docker(t, "save", "--output", archive, image)
		Docker(t, "--host", s.host, "load", "--input", archive)
	}
}

// Run runs this package's tests that match pattern in the setting. SettingName tells them where they are.
func (s *Setting) Run(t *testing.T, pattern string) {
	t.Helper()
	// Another user can read neither the repository nor the directory of the test binary.
	home := filepath.Join(s.dir, "tests")
	self, err := os.Executable()
	check(t, errors.Join(err, os.Mkdir(home, 0o755)))
	for name, source := range map[string]string{"test": self, "nestbox": Guest(t)} {
		_, err := run("install", source, filepath.Join(home, name))
		check(t, err)
	}
	if s.user != nil {
		check(t, os.Chown(home, int(s.user.Uid), int(s.user.Gid)))
	}
	cmd := command(t.Context(), filepath.Join(home, "test"), "-test.v", "-test.timeout=30m", "-test.run="+pattern)
	cmd.Dir, cmd.SysProcAttr = home, &syscall.SysProcAttr{Credential: s.user, Pdeathsig: syscall.SIGKILL}
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "DOCKER_HOST=" + s.host, "CI=true",
		settingVariable + "=" + s.name, builtVariable + "=" + home,
	}
	out, err := cmd.CombinedOutput()
	if err != nil || bytes.Contains(out, []byte("no tests to run")) {
		t.Errorf("the tests ended with %v", err)
	}
	for line := range strings.Lines(string(out)) {
		if !strings.HasPrefix(line, "=== ") {
			_, _ = t.Output().Write([]byte(line))
		}
	}
}
