package docker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/container"
)

// descriptionVersion changes when a stored description would lack something.
const descriptionVersion = 1

// description is what an engine says of itself.
type description struct {
	// V is descriptionVersion.
	V int
	// StartID changes when a local engine is restarted.
	StartID string `json:"Life"`

	Version, OS, Architecture, Kernel, Driver string
	CPUs                                      int
	Memory                                    int64
	Runtimes, Security                        []string
	DefaultRuntime                            string
	Podman, LinuxDesktop, Snap                bool
	// Crun and RecursiveReadOnly name some of the Runtimes.
	Crun, RecursiveReadOnly []string
	// Owner is the uid of a local engine's socket.
	Owner *int

	LimitsMemory, LimitsSwap, LimitsCPU, LimitsPIDs bool
}

// describe returns a description that suits the setup. A local engine takes as long to give one as to create a
// container, so the last is used again, and no container starts before e.confirm has compared it with a new one.
func (e *Engine) describe(ctx context.Context, setup container.Setup) (description, error) {
	var last description
	if dir, err := appdir.Support(); err == nil {
		data, _ := os.ReadFile(filepath.Join(dir, e.descriptionFile()))
		// A damaged file leaves no StartID.
		_ = json.Unmarshal(data, &last)
	}
	if last.V != descriptionVersion || last.StartID == "" || last.StartID != e.startID() || last.check(setup) != nil {
		e.confirm = func() error { return nil }
		return e.query(ctx, setup)
	}
	var mu sync.Mutex
	confirmed := false
	e.confirm = func() error {
		mu.Lock()
		defer mu.Unlock()
		if confirmed {
			return nil
		}
		now, err := e.query(context.WithoutCancel(ctx), setup)
		if err == nil && (now.Kernel != last.Kernel || now.Architecture != last.Architecture ||
			now.Podman != last.Podman || !slices.Equal(now.Security, last.Security)) {
			err = fmt.Errorf("the engine at %s is no longer the one that it was; run the command again", e.api.Host)
		}
		confirmed = err == nil
		return err
	}
	e.background.Go(func() { _ = e.confirm() })
	return last, nil
}

func (e *Engine) query(ctx context.Context, setup container.Setup) (description, error) {
	startID := e.startID()
	info, err := e.api.Info(ctx)
	if err != nil {
		return description{}, fmt.Errorf("the engine at %s does not describe itself: %w", e.api.Host, err)
	}
	d := description{
		V: descriptionVersion, Version: info.ServerVersion, OS: info.OSType, Architecture: info.Architecture,
		Kernel: info.KernelVersion, Driver: info.Driver,
		CPUs: info.NCPU, Memory: info.MemTotal,
		Runtimes: slices.Sorted(maps.Keys(info.Runtimes)), Security: info.SecurityOptions,
		LimitsMemory: info.MemoryLimit, LimitsSwap: info.SwapLimit,
		LimitsCPU: info.CPUCfsQuota, LimitsPIDs: info.PidsLimit,
		DefaultRuntime: info.DefaultRuntime, Snap: strings.HasPrefix(info.DockerRootDir, "/var/snap/"),
	}
	d.describeRuntimes(info.Runtimes)
	// Under WSL it shares the kernel, and with it the ids.
	d.LinuxDesktop = runtime.GOOS == "linux" && info.OperatingSystem == "Docker Desktop" &&
		e.api.Socket != "" && !e.sharesKernel(d)
	if err := e.detectPodman(ctx, info, &d); err != nil {
		return description{}, fmt.Errorf("the engine at %s does not describe itself: %w", e.api.Host, err)
	}
	if e.sharesKernel(d) {
		d.StartID, d.Owner = startID, fileOwner(e.api.Socket)
	}
	if data, err := json.Marshal(d); err == nil {
		// Without the file the next run only waits for the engine.
		_, _ = appdir.SupportFile(e.descriptionFile(), string(data))
	}
	return d, d.check(setup)
}

func (e *Engine) descriptionFile() string {
	return fmt.Sprintf("engine-%.8x", sha256.Sum256([]byte(e.api.Host)))
}

// startID changes when a local engine is restarted. It includes the pid file, since systemd keeps the socket over a
// restart.
func (e *Engine) startID() string {
	startID := thisProcess().boot
	for _, path := range []string{e.api.Socket, filepath.Join(filepath.Dir(e.api.Socket), "docker.pid")} {
		if info, err := os.Stat(path); err == nil {
			startID += fmt.Sprint(" ", info.ModTime().UnixNano())
		}
	}
	return startID
}

func (e *Engine) sharesKernel(d description) bool {
	var name unix.Utsname
	return e.api.Socket != "" && runtime.GOOS == "linux" && unix.Uname(&name) == nil &&
		d.Kernel == unix.ByteSliceToString(name.Release[:])
}

// check refuses an engine that would silently drop a limit.
func (d description) check(setup container.Setup) error {
	if d.OS != "linux" {
		return fmt.Errorf("the engine runs %s containers; switch it to Linux containers", d.OS)
	}
	if setup.CPUs > float64(d.CPUs) {
		err := fmt.Errorf("--cpus is %g, but the engine has %d; lower it", setup.CPUs, d.CPUs)
		return container.SetupError{Err: container.LimitError{Err: err}}
	}
	if err := d.checkMapping(setup.User, os.Getuid()); err != nil {
		return err
	}
	if err := d.checkPodmanRuntime(setup); err != nil {
		return err
	}
	if setup.Runtime != "" && !slices.Contains(d.Runtimes, setup.Runtime) {
		return container.SetupError{Err: fmt.Errorf("the engine has no runtime %q; give --runtime one of: %s",
			setup.Runtime, strings.Join(d.Runtimes, ", "))}
	}
	var problems []error
	for _, limit := range []struct {
		name, flag       string
		wanted, enforced bool
	}{
		{"memory", "--memory", setup.Memory > 0, d.LimitsMemory},
		{"CPU", "--cpus", setup.CPUs > 0, d.LimitsCPU},
		{"process", "--pids", setup.PIDs > 0, d.LimitsPIDs},
	} {
		if limit.wanted && !limit.enforced {
			problems = append(problems, fmt.Errorf("the engine cannot enforce the %s limit: enable (for a "+
				"rootless engine, delegate) that cgroup controller, or run without the limit: %s off",
				limit.name, limit.flag))
		}
	}
	if !slices.ContainsFunc(d.Security, func(option string) bool {
		return strings.Contains(option, "name=seccomp") && !strings.Contains(option, "unconfined")
	}) {
		problems = append(problems, errors.New("the engine applies no seccomp profile; "+
			`use one with seccomp support, and remove "seccomp-profile": "unconfined" from its daemon.json`))
	}
	if len(problems) > 0 {
		return container.LimitError{Err: joinErrors(problems...)}
	}
	return nil
}

// cpuLimit returns the limit to ask for. All CPUs are no limit, so an engine that can set none is not asked to.
func (d description) cpuLimit(wanted float64) float64 {
	switch {
	case wanted != container.AllCPUs:
		return wanted
	case d.LimitsCPU:
		return float64(d.CPUs)
	}
	return 0
}

func (d description) name() string {
	name := "Docker "
	if d.Podman {
		name = "Podman "
	}
	if d.has("rootless") {
		name = "rootless " + name
	}
	return name + d.Version
}

func (d description) warnings(setup container.Setup) []string {
	var warnings []string
	if setup.Memory > 0 && !d.LimitsSwap {
		warnings = append(warnings,
			"the engine cannot limit swap: where its machine has swap, "+
				"a command can use it beyond --memory (boot with swapaccount=1)")
	}
	name := strings.ToLower(cmp.Or(setup.Runtime, d.DefaultRuntime))
	if strings.Contains(name, "runsc") || strings.Contains(name, "gvisor") {
		warnings = append(warnings,
			"under gVisor --disk is not enforced, and a command that reaches --memory or --pids "+
				"can end as a failure of the sandbox")
	}
	return warnings
}
