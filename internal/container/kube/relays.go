package kube

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/nestbox/nestbox/internal/container/image"
	"github.com/nestbox/nestbox/internal/container/kube/relay"
)

var errOtherArch = errors.New("it has another architecture than the run's other workers")

// relays packs the relay once for all workers of a run. They share images, so the first sets the architecture of all.
type relays struct {
	// guest is as container.Options.Guest.
	guest string
	// own is the relay for this machine's architecture, which is the likely one.
	own    func() ([]byte, error)
	chosen atomic.Pointer[archRelay]
}

type archRelay struct {
	arch string
	pack func() ([]byte, error)
}

// newRelays starts packing, to be done by the time that a pod runs.
func newRelays(guest string) *relays {
	r := &relays{guest: guest}
	r.own = r.packer(runtime.GOARCH)
	go func() { _, _ = r.own() }()
	return r
}

func (r *relays) packer(arch string) func() ([]byte, error) {
	return sync.OnceValues(func() ([]byte, error) {
		guest, err := image.Find(r.guest, arch, false)
		if err != nil {
			return nil, fmt.Errorf("its node is a linux/%s machine: %w\n"+
				"To use nodes of another architecture, set kubernetes.node_selector", arch, err)
		}
		return relay.Bundle(guest.Path)
	})
}

// arch is empty until a worker has asked for its bundle.
func (r *relays) arch() string {
	if chosen := r.chosen.Load(); chosen != nil {
		return chosen.arch
	}
	return ""
}

// bundle returns the relay for a worker's machine, as uname names that.
func (r *relays) bundle(machine string) ([]byte, error) {
	wanted := &archRelay{image.GoArch(machine), r.own}
	if wanted.arch != runtime.GOARCH {
		wanted.pack = r.packer(wanted.arch)
	}
	r.chosen.CompareAndSwap(nil, wanted)
	if r.arch() != wanted.arch {
		return nil, errOtherArch
	}
	archive, err := r.chosen.Load().pack()
	if err != nil {
		return nil, hopeless{err}
	}
	return archive, nil
}
