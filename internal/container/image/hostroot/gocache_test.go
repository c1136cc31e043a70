package hostroot

import "testing"

func TestGoModuleCache(t *testing.T) {
	h := newHost(t)
	want := func(want string) {
		t.Helper()
		dir, ok := GoModuleCache()
		h.want("directory", []string{dir}, want)
		if ok != (want != "") {
			t.Errorf("ok is %t for %q", ok, dir)
		}
	}
	want("")
	h.add("/home/go/pkg/mod/cache/download/", "/a/pkg/mod/cache/download/", "/b/cache/download/", "/c/cache/download/")
	want("/home/go/pkg/mod/cache/download")
	h.env("GOPATH=/a:/home/go")
	want("/a/pkg/mod/cache/download")
	h.add("/goenv: GOFLAGS=-mod=mod\nGOMODCACHE=@/b\n")
	h.env("GOENV=/goenv")
	want("/b/cache/download")
	h.env("GOENV=off")
	want("/a/pkg/mod/cache/download")
	h.env("GOENV=/goenv", "GOMODCACHE=/c")
	want("/c/cache/download")
	h.env("GOMODCACHE=/absent")
	want("")
}
