package docker

import (
	"io"
	"net/http"
	"testing"

	"github.com/nestbox/nestbox/internal/container/image"
)

func TestBuildNamesTheBasesPlatformIfItIsForeign(t *testing.T) {
	for _, test := range []struct{ engine, base, inspected, want string }{
		{"aarch64", "base", `{"Architecture":"amd64"}`, "linux/amd64"},
		{"x86_64", "base", `{"Architecture":"arm","Variant":"v7"}`, "linux/arm/v7"},
		{"aarch64", "base", `{"Architecture":"arm64","Variant":"v8"}`, ""},
		{"x86_64", "base", `{}`, ""},
		{"aarch64", "scratch", "", ""},
	} {
		asked := make(chan string, 1)
		mux := http.NewServeMux()
		mux.Handle("GET /images/base/json", answer(test.inspected))
		mux.HandleFunc("POST /build", func(_ http.ResponseWriter, call *http.Request) {
			_, _ = io.Copy(io.Discard, call.Body)
			asked <- call.URL.Query().Get("platform")
		})
		e := onFakeEngine(t, mux)
		e.info.Architecture, e.setup.Progress = test.engine, io.Discard
		if err := e.build(t.Context(), image.ToolboxRecipe(test.base), "tag"); err != nil {
			t.Fatalf("%+v: %v", test, err)
		}
		if got := <-asked; got != test.want {
			t.Errorf("%+v: the build asked for %q", test, got)
		}
	}
}
