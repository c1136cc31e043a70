package docker

import (
	"context"
	"net/http"
	"strings"
	"testing"
)

func TestCloseNamesWhatItHadNoTimeFor(t *testing.T) {
	ctx, timeIsUp := context.WithCancel(t.Context())
	mux := http.NewServeMux()
	mux.Handle("GET /containers/json", answer(`[{"Id":"slow"}]`))
	mux.Handle("GET /volumes", answer(`{"Volumes":[{"Name":"large"},{"Name":"small"}]}`))
	mux.HandleFunc("DELETE /", func(_ http.ResponseWriter, call *http.Request) {
		timeIsUp()
		<-call.Context().Done()
	})
	err := onFakeEngine(t, mux).Close(ctx)
	for _, name := range []string{"nestbox.run=r", "container slow", "large", "small"} {
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%q is not named in: %v", name, err)
		}
	}
}
