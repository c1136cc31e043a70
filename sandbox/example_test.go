package sandbox_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/sandbox"
)

// Two commands run in two containers, and the second starts where the first left off. The example needs a Docker
// engine, and nestbox on the PATH as the guest.
func Example() {
	ctx := context.Background()
	box, err := sandbox.Open(ctx, sandbox.Options{Limits: sandbox.Limits{Memory: 256 << 20}})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer box.Close()

	spec := sandbox.Spec{
		Mounts:  []sandbox.Mount{{Kind: sandbox.Scratch, Source: "work", Target: "/tmp"}},
		Stdout:  os.Stdout,
		Timeout: time.Minute,
	}
	scripts := []string{"cd /tmp; export WHO=world; echo hello >note", "echo $(cat note) $WHO; exit 3"}
	for _, spec.Script = range scripts {
		result, err := box.Run(ctx, spec)
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println("exit code", result.ExitCode)
		spec.State = result.State
	}
}

// TestExample stands in for an Output comment, which could not be skipped where there is no engine.
func TestExample(t *testing.T) {
	containertest.RequireDocker(t)
	if containertest.NoCgroup() {
		t.Skip("the example has the default limits, which this engine cannot enforce")
	}
	// Elsewhere the default image would be pulled.
	if runtime.GOOS != "linux" {
		t.Skip("the host image needs Linux")
	}
	t.Setenv("PATH", filepath.Dir(containertest.Guest(t))+":"+os.Getenv("PATH"))
	output, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	stdout := os.Stdout
	os.Stdout = output
	Example()
	os.Stdout = stdout
	const want = "exit code 0\nhello world\nexit code 3\n"
	if got, err := os.ReadFile(output.Name()); err != nil || string(got) != want {
		t.Errorf("the example printed %q (%v), want %q", got, err, want)
	}
}
