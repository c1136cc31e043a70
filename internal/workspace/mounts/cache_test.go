package mounts

import (
	"slices"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
)

func TestOnlyAPlainLayoutWritesTheCache(t *testing.T) {
	root := makeDirs(t, "ws") + "/ws"
	plain, err := layoutOf(t, root, Options{})
	must(t, err)
	readOnlyRun, err := layoutOf(t, root, Options{ReadOnly: true})
	must(t, err)
	volume := container.Mount{Kind: container.Scratch, Source: "copy"}
	private := plain.Private("1", volume, nil)
	for name, c := range map[string]struct {
		layout *Layout
		// layer is empty for the cache itself.
		layer string
	}{
		"plain":               {plain, ""},
		"remote":              {plain.Remote().Synced(volume), ""},
		"layered":             {plain.WithCacheLayer("2"), "2-cache"},
		"confined":            {plain.Confined(), "confined-cache"},
		"confined, layered":   {plain.WithCacheLayer("2").Confined(), "2-cache"},
		"read-only run":       {readOnlyRun, "root-cache"},
		"private":             {private, "1-cache"},
		"private, confined":   {private.Confined(), "1-cache"},
		"private, read-only":  {private.ReadOnly("1.1"), "1.1-cache"},
		"private, private":    {private.Private("1.2", volume, nil), "1.2-cache"},
		"private of a remote": {plain.Remote().Synced(volume).Private("3", volume, nil), "3-cache"},
	} {
		want := container.Mount{Kind: container.Cache, Source: root, Target: container.Home + "/.cache"}
		if c.layer != "" {
			want.Kind, want.Source, want.CacheOf = container.CacheLayer, c.layer, root
			want.Interleaved = name == "confined"
		}
		if !slices.Contains(c.layout.Mounts(), want) || !slices.Contains(c.layout.OneOffMounts(), want) {
			t.Errorf("%s: %+v lacks %+v", name, c.layout.Mounts(), want)
		}
		if released := slices.Contains(c.layout.Volumes(), want); released != (c.layer != "") {
			t.Errorf("%s: released with the layout: %v", name, released)
		}
	}
}
