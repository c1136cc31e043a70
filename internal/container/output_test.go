package container_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// prints returns an engine whose commands print the chunks and then end.
func prints(chunks ...string) *containertest.Engine {
	return &containertest.Engine{Guest: func(_ int64, control *protocol.Conn) {
		if !containertest.Accept(control) {
			return
		}
		for _, chunk := range chunks {
			_ = control.SendRaw(protocol.KindStdout, []byte(chunk))
		}
		_ = control.Send(protocol.Exit{})
		containertest.IgnoreHost(control)
	}}
}

type writerFunc func(p []byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestNoWriteStartsAfterRunHasGivenUpOnAStuckOne(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var printed strings.Builder
	unstuck := make(chan struct{})
	redacted := redact.New("hunter2").Writer(writerFunc(func(p []byte) (int, error) {
		cancel()
		<-unstuck
		return printed.Write(p)
	}))
	var writes atomic.Int32
	written := make(chan struct{}, 3)
	stdout := writerFunc(func(p []byte) (int, error) {
		writes.Add(1)
		defer func() { written <- struct{}{} }()
		return redacted.Write(p)
	})

	pool := containertest.OpenPool(t, prints("the key is hunt", "er2", " and more"))
	result, err := pool.Run(ctx, container.Spec{Stdout: stdout})
	if !errors.Is(err, context.Canceled) || !result.OutputCut {
		t.Errorf("got %+v, %v", result, err)
	}
	// A caller that flushes in spite of OutputCut must come to no harm.
	_ = redacted.Flush()
	close(unstuck)
	<-written
	// The other chunks have already arrived, so a write of them would follow at once.
	time.Sleep(200 * time.Millisecond)
	if writes.Load() != 1 || printed.String() != "the key is " {
		t.Errorf("%d writes printed %q", writes.Load(), &printed)
	}
}

func TestASlowWriterGetsAllOfTheOutput(t *testing.T) {
	t.Parallel()
	var printed strings.Builder
	slow := writerFunc(func(p []byte) (int, error) {
		time.Sleep(50 * time.Millisecond)
		return printed.Write(p)
	})
	// The limit stops the command at its first chunk.
	spec := container.Spec{Stdout: slow, MaxOutput: 1}
	result, err := containertest.OpenPool(t, prints("one ", "two ", "three")).Run(t.Context(), spec)
	if err != nil || result.OutputCut || printed.String() != "one two three" {
		t.Errorf("got %+v, %v and the output %q", result, err, &printed)
	}
}
