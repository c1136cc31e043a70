package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nestbox/nestbox/internal/model/scripted"
)

// smallWorkspace is the number of files where a measure names none.
const smallWorkspace = 100

// bench is a home directory of its own, with workspaces, and an image for the baselines.
type bench struct {
	ctx     context.Context
	program string
	// runtime is nestbox's container runtime, or empty for the engine's.
	runtime         string
	samples, rounds int
	missed          int

	dir, image string
	env        []string
	workspaces map[int]string
	// cached are the directories that may have a cache on the engine.
	cached []string
}

func (b *bench) open() (err error) {
	if b.dir, err = os.MkdirTemp("", "nestbox-bench-"); err != nil {
		return err
	}
	home, _ := os.UserHomeDir()
	// No setting of the user's applies, so every protection has its default.
	b.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + b.dir + "/home",
		"DOCKER_CONFIG=" + cmp.Or(os.Getenv("DOCKER_CONFIG"), home+"/.docker"),
	}
	for _, entry := range os.Environ() {
		if strings.HasPrefix(entry, "DOCKER_") {
			b.env = append(b.env, entry)
		}
	}
	b.workspaces = map[int]string{}
	if err := errors.Join(os.Mkdir(b.dir+"/home", 0o700), b.makeImage()); err != nil {
		return err
	}
	engine, err := b.output("docker", "info", "--format",
		"Docker {{.ServerVersion}}, {{.Driver}}, cgroup v{{.CgroupVersion}}, "+
			"kernel {{.KernelVersion}}, {{.NCPU}} cores, {{.DefaultRuntime}}")
	fmt.Printf("%s, %s\n", engine, runtime.Version())
	if b.runtime != "" {
		fmt.Println("nestbox runs its containers with", b.runtime)
		b.env = append(b.env, "NESTBOX_RUNTIME="+b.runtime)
	}
	if err == nil {
		// The first run builds nestbox's image.
		_, err = b.nestbox(smallWorkspace, nil, "exec", "--", "true")
	}
	return err
}

// close removes what the benchmark has made, and nothing else.
func (b *bench) close() error {
	b.ctx = context.WithoutCancel(b.ctx)
	var problems []error
	for _, dir := range b.cached {
		caches, err := b.output("docker", "volume", "ls", "--quiet", "--filter", "label=nestbox.cache="+dir)
		if caches != "" {
			_, err = b.output(append([]string{"docker", "volume", "rm"}, strings.Fields(caches)...)...)
		}
		problems = append(problems, err)
	}
	if b.image != "" {
		_, err := b.output("docker", "rmi", b.image)
		problems = append(problems, err)
	}
	return errors.Join(append(problems, os.RemoveAll(b.dir))...)
}

// workspace returns a git repository with that many committed files, and a .env to mask.
func (b *bench) workspace(files int) (string, error) {
	if dir, made := b.workspaces[files]; made {
		return dir, nil
	}
	dir := fmt.Sprintf("%s/files-%d", b.dir, files)
	b.workspaces[files], b.cached = dir, append(b.cached, dir)
	for i := range files {
		path := fmt.Sprintf("%s/pkg%d/part%d/file%d.txt", dir, i/500, i/20, i)
		text := bytes.Repeat(fmt.Appendf(nil, "a line of file %d\n", i), 50)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, text, 0o644)); err != nil {
			return "", err
		}
	}
	return dir, b.commitAll(dir)
}

func (b *bench) commitAll(dir string) error {
	_, err := b.output("sh", "-ec", `cd "$0"; git init -q; git add .
		git -c gc.auto=0 -c user.name=bench -c user.email=bench@example.com commit -qm files
		git gc -q; echo TOKEN=secret >.env; sync`, dir)
	return err
}

// outcome is what one process printed and cost.
type outcome struct {
	stdout string
	took   time.Duration
	// cpu includes the programs that the process has waited for, and so nothing of the engine's.
	cpu    time.Duration
	peakMB float64
}

func (b *bench) execute(dir string, env []string, argv ...string) (outcome, error) {
	cmd := exec.CommandContext(b.ctx, argv[0], argv[1:]...)
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, slices.Concat(env, b.env), &stdout, &stderr
	// Without a terminal nestbox asks no questions.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 30*time.Second
	began := time.Now()
	if err := cmd.Run(); err != nil {
		return outcome{}, fmt.Errorf("%s: %w\n%s", cmd, err, stderr.Bytes()[max(stderr.Len()-2000, 0):])
	}
	out := outcome{took: time.Since(began), stdout: strings.TrimSpace(stdout.String())}
	out.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		out.peakMB = float64(usage.Maxrss) * 1024 / 1e6
	}
	return out, nil
}

func (b *bench) output(argv ...string) (string, error) {
	out, err := b.execute(b.dir, nil, argv...)
	return out.stdout, err
}

// nestbox runs the program in a workspace of that many files, with a scripted model if there is a script.
func (b *bench) nestbox(files int, script func(scripted.Conversation) scripted.Turn, args ...string) (outcome, error) {
	dir, err := b.workspace(files)
	if err != nil {
		return outcome{}, err
	}
	var env []string
	if script != nil {
		server, err := scripted.Start(script)
		if err != nil {
			return outcome{}, err
		}
		defer server.Close()
		env = []string{"NESTBOX_BASE_URL=" + server.URL(), "NESTBOX_MODEL=scripted", "NESTBOX_API_KEY=sk-bench-key"}
	}
	if err := forgetPeakRSS(); err != nil {
		return outcome{}, err
	}
	return b.execute(dir, env, append([]string{b.program}, args...)...)
}

// forgetPeakRSS makes this process small, and resets its peak. Linux starts a child's peak RSS at that of its parent.
func forgetPeakRSS() error {
	debug.FreeOSMemory()
	return os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
}
