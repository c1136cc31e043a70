package dockerhost

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/docker/docker/client"

	"github.com/nestbox/nestbox/internal/base/stall"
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
		transport := watchedTransport{engine, newWatchdog("the engine", stall.DefaultTimeout)}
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
		call("/v1.41/containers/create", 299*time.Second, false)
		// One lost call fails alone, and an answer makes up for it.
		for range 2 {
			call("/v1.41/containers/create", 301*time.Second, true)
			call("/v1.41/containers/create", 0, false)
		}
		call("/v1.41/containers/create", 301*time.Second, true)
		call("/v1.41/info", 0, false)
		call("/v1.41/containers/create", 301*time.Second, true)
		call("/v1.41/info", 0, true)
		time.Sleep(stall.DefaultTimeout + time.Second)
		call("/v1.41/info", 0, false)
	})
}

// losingEngine never answers the calls that lose chooses by their number, from 1.
type losingEngine struct {
	lose  func(n int64) bool
	calls atomic.Int64
}

func (e *losingEngine) RoundTrip(req *http.Request) (*http.Response, error) {
	if e.lose(e.calls.Add(1)) {
		<-req.Context().Done()
		return nil, context.Cause(req.Context())
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func TestOnlyALostReadIsRepeated(t *testing.T) {
	for method, want := range map[string]int64{http.MethodGet: 2, http.MethodPost: 1} {
		synctest.Test(t, func(t *testing.T) {
			engine := &losingEngine{lose: func(n int64) bool { return n == 1 }}
			watch := newWatchdog("the engine", stall.DefaultTimeout)
			var warnings atomic.Int64
			watch.warn = func(string) { warnings.Add(1) }
			resp, err := watchedTransport{engine, watch}.RoundTrip(httptest.NewRequest(method, "/call", nil))
			if err == nil {
				_ = resp.Body.Close()
			}
			if engine.calls.Load() != want || (err == nil) != (want == 2) || warnings.Load() != 1 {
				t.Errorf("%s: %d calls, %d warnings and the error %v",
					method, engine.calls.Load(), warnings.Load(), err)
			}
		})
	}
}

func TestOnlySilenceIsAHang(t *testing.T) {
	for name, c := range map[string]struct {
		lose  func(n int64) bool
		hangs bool
	}{
		"every other ping is lost": {func(n int64) bool { return n%2 == 1 }, false},
		"all pings are lost":       {func(int64) bool { return true }, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			watch := newWatchdog("the engine", stall.DefaultTimeout)
			web := &http.Client{Transport: watchedTransport{&losingEngine{lose: c.lose}, watch}}
			api, err := client.NewClientWithOpts(client.WithHTTPClient(web))
			must(t, err)
			trust := watch.trusted()
			go (&Engine{Client: api, watchdog: watch}).heartbeat(t.Context())
			time.Sleep(stall.DefaultTimeout + stall.DefaultTimeout/pingsPerTimeout + time.Second)
			if hangs := trust.Err() != nil; hangs != c.hangs {
				t.Errorf("%s: the verdict is %v", name, context.Cause(trust))
			}
		})
	}
}

func TestEngineTimeoutIsChecked(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"": stall.DefaultTimeout, "2m": 2 * time.Minute, "0": 0, "20": 0, "9999h": 0,
	} {
		t.Setenv(stall.Variable, value)
		if got, err := stall.Timeout(); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gives %v, %v", value, got, err)
		}
	}
}
