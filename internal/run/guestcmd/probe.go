package guestcmd

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"

	"github.com/nestbox/nestbox/internal/run/rpc"
)

// probeTimeout bounds one try of a probe, and probePause is the time between two.
const probeTimeout, probePause = 30 * time.Second, 200 * time.Millisecond

// Probed runs a listed service, and beside it the probe that tells the host when it is ready. args are the probe's
// arguments in JSON, then the service's. It returns the service's exit code.
func Probed(args []string, output io.Writer) int {
	var probe []string
	if err := json.Unmarshal([]byte(args[0]), &probe); err != nil || len(probe) == 0 {
		_, _ = fmt.Fprintln(output, "nestbox: the service has no readiness check")
		return 2
	}
	service := exec.Command(args[1], args[2:]...)
	service.Stdout, service.Stderr = output, output
	if err := service.Start(); err != nil {
		_, _ = fmt.Fprintf(output, "nestbox: %v\n", err)
		return 127
	}
	go func() {
		// An entrypoint may run a server for its own use first, which the probe would take for the real one.
		rpc.CallHost(rpc.Service{Verb: rpc.ServiceAwaitPorts})
		tryUntilPassed(probe, output)
		rpc.CallHost(rpc.Service{Verb: rpc.ServiceReady})
	}()
	if failed, ok := errors.AsType[*exec.ExitError](service.Wait()); ok {
		if status, ok := failed.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			return 128 + int(status.Signal())
		}
		return failed.ExitCode()
	}
	return 0
}

// tryUntilPassed logs each failure that differs from the one before.
func tryUntilPassed(probe []string, log io.Writer) {
	for last := ""; ; time.Sleep(probePause) {
		ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
		try := exec.CommandContext(ctx, probe[0], probe[1:]...)
		try.WaitDelay = time.Second
		printed, err := try.CombinedOutput()
		cancel()
		if err == nil {
			return
		}
		failure := fmt.Sprintf("nestbox: not ready yet (%v): %.1000s\n", err, bytes.TrimSpace(printed))
		if failure != last {
			_, _ = io.WriteString(log, failure)
		}
		last = failure
	}
}
