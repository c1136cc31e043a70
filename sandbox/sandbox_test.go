package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// fill gives every field of the struct at pointer a value that is not zero.
func fill(pointer any) {
	var set func(v reflect.Value)
	set = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Struct:
			for i := range v.NumField() {
				set(v.Field(i))
			}
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			set(v.Index(0))
		case reflect.Func:
			v.Set(reflect.MakeFunc(v.Type(), func([]reflect.Value) []reflect.Value { return nil }))
		case reflect.Chan:
			v.Set(reflect.ValueOf(make(chan WindowSize)))
		case reflect.Interface:
			v.Set(reflect.ValueOf(os.Stdin))
		case reflect.String:
			v.SetString("x")
		case reflect.Bool:
			v.SetBool(true)
		default:
			v.Set(reflect.ValueOf(1).Convert(v.Type()))
		}
	}
	set(reflect.ValueOf(pointer).Elem())
}

func wantFilled(t *testing.T, path string, v reflect.Value) {
	t.Helper()
	switch {
	case slices.Contains([]string{
		"Spec.Umask", "Options.Claim", "Options.Adopt", "Spec.Mounts.Durable", "Spec.CAs", "Options.Handover",
		"Options.NoOverlays", "Options.Warn", "Spec.Mounts.CacheOf", "Spec.Mounts.Interleaved",
		"Spec.KeptHome", "Spec.Watch", "Spec.Monitor", "Result.Untouched",
		"Spec.Mounts.File", "Spec.Mounts.Kept",
	}, path):
		// Only a run keeps volumes for a later recovery, and puts layers over the cache.
		if !v.IsZero() {
			t.Errorf("%s is set", path)
		}
	case v.IsZero():
		t.Errorf("%s was not passed on", path)
	case v.Kind() == reflect.Slice:
		wantFilled(t, path, v.Index(0))
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			wantFilled(t, path+"."+v.Type().Field(i).Name, v.Field(i))
		}
	}
}

func TestEveryFieldIsPassedOn(t *testing.T) {
	var options Options
	var spec Spec
	var result container.Result
	var info container.Info
	for _, pointer := range []any{&options, &spec, &result, &info} {
		fill(pointer)
	}
	wantFilled(t, "Options", reflect.ValueOf(options.internal()))
	wantFilled(t, "Spec", reflect.ValueOf(spec.internal()))
	wantFilled(t, "Result", reflect.ValueOf(publicResult(result)))
	wantFilled(t, "Info", reflect.ValueOf(publicInfo(info)))
}

func TestConstantsKeepTheirValues(t *testing.T) {
	if kinds := []MountKind{Bind, Scratch, Cache, Memory}; !slices.Equal(kinds, []MountKind{0, 1, 2, 3}) {
		t.Errorf("the kinds of mount are %v", kinds)
	}
	public := []Limit{LimitMemory, LimitPIDs, LimitTime, LimitDisk, LimitOutput, LimitDiskFull}
	internal := []container.Limit{
		container.LimitMemory, container.LimitPIDs, container.LimitTime,
		container.LimitDisk, container.LimitOutput, container.LimitDiskFull,
	}
	if !slices.Equal(public, protocol.Convert[Limit](internal)) || Off != container.Off {
		t.Errorf("the limits are %v here and %v in package container", public, internal)
	}
}

func TestTheDeprecatedFieldsKeepTheirEffect(t *testing.T) {
	started := make(chan struct{})
	var exec protocol.Exec
	engine := &containertest.Engine{Guest: func(_ int64, control *protocol.Conn) {
		if control.Ask(protocol.Hello{Protocol: protocol.Protocol}, &exec) != nil {
			return
		}
		_ = control.Ask(protocol.Ready{}, &protocol.Go{})
		select {
		case <-started:
			_ = control.Send(protocol.Exit{Code: 3, OutOfPIDs: true})
		case <-time.After(time.Minute):
			t.Error("Wiring.Started was not called")
			return
		}
		containertest.IgnoreHost(control)
	}}
	box := &Sandbox{containertest.OpenPool(t, engine)}

	dir := t.TempDir()
	secret := filepath.Join(dir, "secret")
	var stat syscall.Stat_t
	if err := errors.Join(os.WriteFile(secret, nil, 0o600), syscall.Stat(secret, &stat)); err != nil {
		t.Fatal(err)
	}
	spec := Spec{Mounts: []Mount{{Source: dir, Target: "/w"}, {Kind: Memory, Target: "/w/secret"}}}
	spec.Mounts[1].Covers.File, spec.Mounts[1].Covers.Folder = stat.Ino, 7
	spec.Wiring.NoDiskLimit, spec.Wiring.Ports = true, []uint16{8000}
	spec.Wiring.Started = func(context.Context, container.Link) { close(started) }
	result, err := box.Run(t.Context(), spec)
	if err != nil || result.ExitCode != 3 || !slices.Equal(result.Hit, []Limit{LimitPIDs}) {
		t.Fatalf("got %+v, %v", result, err)
	}
	masked := len(exec.Masks) == 1 && exec.Masks[0].File == stat.Ino && exec.Masks[0].Dir == 7
	if !masked || exec.DiskLimit != 0 || !slices.Equal(exec.Ports, []uint16{8000}) {
		t.Errorf("the guest got %+v", exec)
	}

	spec.Mounts[1].Covers.File++
	if _, err := box.Run(t.Context(), spec); err == nil || !strings.Contains(err.Error(), "has moved") {
		t.Errorf("a mount on another file gave %v", err)
	}
}
