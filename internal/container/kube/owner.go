package kube

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/container/kube/apiserver"
)

// owner is this process, as its pods' label names it. It holds the lock of a file with that random name, which stays if
// it is killed. So only its own machine can find that it is dead, and no other machine can be mistaken for that one.
type owner struct {
	id   string
	lock *flock.Flock
}

// ownerRecord is the content of an owner's file.
type ownerRecord struct {
	Version int `json:"v"`
	// Host guards against a home directory that is shared without its locks.
	Host      string `json:"host"`
	Server    string `json:"server"`
	Namespace string `json:"namespace"`
	Address   string `json:"address"`
}

const ownerPrefix, ownerVersion = "pods-", 1

func newOwner(place apiserver.Place) (*owner, error) {
	dir, err := appdir.Support()
	if err != nil {
		return nil, err
	}
	id := strings.ToLower(rand.Text()[:10])
	o := &owner{id: id, lock: flock.New(filepath.Join(dir, ownerPrefix+id))}
	host, _ := os.Hostname()
	record, _ := json.Marshal(ownerRecord{ownerVersion, host, place.Server, place.Namespace, place.Address()})
	// An empty file is nobody's, so the record comes after the lock.
	if err = o.lock.Lock(); err == nil {
		err = os.WriteFile(o.lock.Path(), record, 0o600)
	}
	if err != nil {
		o.release(true)
		return nil, fmt.Errorf("cannot write in %s: %w; free some space, or set XDG_CACHE_HOME", dir, err)
	}
	return o, nil
}

// release leaves the record for a later sweep, unless no pod is left.
func (o *owner) release(clean bool) {
	if clean {
		_ = os.Remove(o.lock.Path())
	}
	_ = o.lock.Close()
}

// localOwner is an owner on this machine.
type localOwner struct {
	ownerRecord
	path string
	dead bool
}

// localOwners returns them by id. In doubt one is alive.
func localOwners() map[string]localOwner {
	owners := map[string]localOwner{}
	dir, _ := appdir.Support()
	entries, _ := os.ReadDir(dir)
	host, _ := os.Hostname()
	for _, entry := range entries {
		id, ours := strings.CutPrefix(entry.Name(), ownerPrefix)
		if !ours {
			continue
		}
		o := localOwner{path: filepath.Join(dir, entry.Name())}
		data, _ := os.ReadFile(o.path)
		if json.Unmarshal(data, &o.ownerRecord) != nil || o.Version != ownerVersion || o.Host != host {
			continue
		}
		lock := flock.New(o.path, flock.SetFlag(os.O_RDONLY))
		o.dead, _ = lock.TryRLock()
		_ = lock.Close()
		owners[id] = o
	}
	return owners
}
