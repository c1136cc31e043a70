package dockerhost

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// slowEngine answers every call after a time.
type slowEngine struct{ delay time.Duration }

func (e *slowEngine) RoundTrip(req *http.Request) (*http.Response, error) {
	select {
	case <-req.Context().Done():
	case <-time.After(e.delay):
	}
	return &http.Response{Body: http.NoBody}, context.Cause(req.Context())
}

func TestWatchdogGivesUpAndTriesAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := &slowEngine{}
		transport := watchedTransport{engine, &watchdog{engine: "the engine", timeout: defaultTimeout}}
		call := func(path string, takes time.Duration, wantHang bool) {
			t.Helper()
			engine.delay = takes
			resp, err := transport.RoundTrip(httptest.NewRequest(http.MethodPost, path, nil))
			if err == nil {
				_ = resp.Body.Close()
			}
			if hang := err != nil && strings.Contains(err.Error(), "did not answer"); hang != wantHang {
				t.Errorf("%s that takes %v: %v", path, takes, err)
			}
		}
		call("/v1.41/images/create", time.Hour, false)
		call("/v1.41/build", time.Hour, false)
		call("/v1.41/containers/create", 59*time.Second, false)
		call("/v1.41/containers/create", 61*time.Second, true)
		call("/v1.41/info", 0, true)
		time.Sleep(defaultTimeout + time.Second)
		call("/v1.41/info", 0, false)
	})
}

func TestEngineTimeoutIsChecked(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"": defaultTimeout, "2m": 2 * time.Minute, "0": 0, "20": 0, "9999h": 0,
	} {
		t.Setenv(timeoutVariable, value)
		if got, err := engineTimeout(); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gives %v, %v", value, got, err)
		}
	}
}
