package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// jobScript makes a job's answer depend on both its steps, and leaves a line in its file for each command that ran.
const jobScript = `
task root *
$ set -- {task}; for i in $(seq $2); do (agent job-$i >answer-$i 2>error-$i; echo $? >code-$i) & done; wait
= done
task job-*
$ echo first >>{task}
$ echo second >>{task}; echo {task} $(cat {task})
`

var jobName = regexp.MustCompile(`"job-(\d+)"`)

// unreliableModel serves a script, and spoils two in five of the replies to jobs. Each job has its own random
// source, so that its faults do not depend on timing.
func (w *world) unreliableModel(script string, seed uint64) {
	base := strings.TrimPrefix(w.model(script)[0], "NESTBOX_BASE_URL=")
	var mu sync.Mutex
	sources := map[uint64]*rand.Rand{}
	draw := func(request []byte) (fault int, share float64) {
		found := jobName.FindSubmatch(request)
		if found == nil {
			return -1, 0
		}
		job, _ := strconv.ParseUint(string(found[1]), 10, 64)
		mu.Lock()
		defer mu.Unlock()
		if sources[job] == nil {
			sources[job] = rand.New(rand.NewPCG(seed, job))
		}
		return sources[job].IntN(15), sources[job].Float64()
	}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		resp, err := http.Post(base+r.URL.Path, "application/json", bytes.NewReader(request))
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		defer resp.Body.Close()
		reply, _ := io.ReadAll(resp.Body)
		fault, share := draw(request)
		send := func(share float64) {
			out.Header().Set("Content-Type", resp.Header.Get("Content-Type"))
			out.WriteHeader(resp.StatusCode)
			_, _ = out.Write(reply[:int(share*float64(len(reply)))])
			_ = http.NewResponseController(out).Flush()
		}
		switch fault {
		case 0:
			out.Header().Set("Retry-After-Ms", "100")
			http.Error(out, "slow down", http.StatusTooManyRequests)
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			send(share)
			panic(http.ErrAbortHandler)
		case 3:
			// A gateway ends the response in good order, though the reply is cut.
			send(share)
		case 4:
			<-r.Context().Done()
		case 5:
			send(share)
			<-r.Context().Done()
		default:
			send(1)
		}
	}))
	w.t.Cleanup(server.Close)
	w.env = append(w.env, "NESTBOX_BASE_URL="+server.URL, "NESTBOX_RETRIES=1", "NESTBOX_STALL_TIMEOUT=2s")
}

// checkJob wants a job right, or failed with a reason and with no command run twice.
func (w *world) checkJob(job string, ok bool, answer, reason string) {
	w.t.Helper()
	ran, whole := w.lines(job), []string{"first", "second"}
	switch {
	case ok && (strings.TrimSpace(answer) != job+" first second" || !slices.Equal(ran, whole)):
		w.t.Errorf("%s is reported as done, with the answer %q, and ran %v", job, answer, ran)
	case !ok && (answer != "" || !strings.Contains(reason, "model server") ||
		!slices.Equal(ran, whole[:min(len(ran), 2)])):
		w.t.Errorf("%s failed with the answer %q and the reason %q, and ran %v", job, answer, reason, ran)
	case !ok:
		w.t.Logf("%s: %s", job, reason)
	}
}

func TestSoakModelFailsDuringSubagents(t *testing.T) {
	trials(t, 1, 3, func(w *world, random *rand.Rand) {
		jobs := soakSize(4, 24)
		w.unreliableModel(jobScript, random.Uint64())
		w.command("run", "-j", "8", fmt.Sprint("root ", jobs)).start().exits(0).printed("done\n")
		for i := 1; i <= jobs; i++ {
			read := func(name string) string { return strings.Join(w.lines(fmt.Sprint(name, "-", i)), " ") }
			w.checkJob(fmt.Sprint("job-", i), read("code") == "0", read("answer"), read("error"))
		}
	})
}

func TestSoakModelFailsDuringAMap(t *testing.T) {
	trials(t, 0, 3, func(w *world, random *rand.Rand) {
		var jobs []string
		for i := range 24 {
			jobs = append(jobs, fmt.Sprint("job-", i+1))
		}
		w.unreliableModel(jobScript, random.Uint64())
		p := w.command("map", "-", "-j", "8")
		p.Stdin = strings.NewReader(strings.Join(jobs, "\n"))
		p.start().exitCode()
		rows, code := json.NewDecoder(strings.NewReader(p.stdout.String())), 0
		for _, job := range jobs {
			var row struct{ Task, Status, Answer, Error string }
			check(w.t, rows.Decode(&row))
			w.checkJob(job, row.Status == "ok", row.Answer, row.Error)
			if row.Status != "ok" {
				code = 1
				w.hostPrints("find . -name "+job, "")
			}
		}
		p.exits(code)
	})
}
