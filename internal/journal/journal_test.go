package journal

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/redact"
)

// write records the events and returns the file's content.
func write(t *testing.T, record func(*Writer)) []byte {
	t.Helper()
	var events bytes.Buffer
	state := t.TempDir() + "/state"
	w, err := Create(state, "run", redact.New("notice", "sk-secret"), &events, nil)
	if err != nil {
		t.Fatal(err)
	}
	record(w)
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(Path(state, "run"))
	if err != nil || !bytes.Equal(data, events.Bytes()) {
		t.Fatalf("what the reader got differs from the file (%v)", err)
	}
	if info, err := os.Stat(state); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the state directory is not private (%v)", err)
	}
	return data
}

func readAll(t *testing.T, data []byte) []Event {
	t.Helper()
	var events []Event
	for event, err := range Events(bytes.NewReader(data)) {
		if err != nil {
			t.Fatal(err)
		}
		events = append(events, event)
	}
	return events
}

func TestEventsComeBackWhole(t *testing.T) {
	want := []Event{
		&ModelReply{Step: 1, Reply: agent.Reply{Message: agent.Message{
			Role: agent.RoleAssistant, Text: "<a> & \"b\"\n", Opaque: json.RawMessage(`{"signature":"x<y"}`),
			Calls: []agent.Call{{ID: "c", Name: "bash", Arguments: "{not json", Opaque: json.RawMessage(`{"k":1}`)}},
		}}},
		&CommandEnd{Call: "c", State: &State{Dir: "/w", Env: []string{"A=1", "B"}}},
	}
	for _, prototype := range prototypes {
		empty, _ := reflect.TypeAssert[Event](reflect.New(reflect.TypeOf(prototype).Elem()))
		want = append(want, empty)
	}
	data := write(t, func(w *Writer) {
		for _, event := range want {
			if err := w.Append("1.2", event); err != nil {
				t.Fatal(err)
			}
		}
	})
	if got := readAll(t, data); !reflect.DeepEqual(got, want) {
		t.Errorf("read back other events than were written:\n%s", data)
	}
}

func TestConcurrentEventsFormOneChain(t *testing.T) {
	data := write(t, func(w *Writer) {
		var writers sync.WaitGroup
		for i := range 50 {
			writers.Go(func() { _ = w.Append(fmt.Sprint(i), &Notice{Text: `,"hash":"x"}`}) })
		}
		writers.Wait()
	})
	prev, seq := "", 0
	for line := range bytes.Lines(data) {
		var got struct {
			Seq        int
			Prev, Hash string
		}
		seq++
		want := fmt.Sprintf("%x", sha256.Sum256(line[:bytes.LastIndex(line, []byte(`,"hash":"`))]))
		if err := json.Unmarshal(line, &got); err != nil || got.Seq != seq || got.Prev != prev || got.Hash != want {
			t.Fatalf("line %d breaks the chain: %s", seq, line)
		}
		prev = got.Hash
	}
	if seq != 50 {
		t.Errorf("got %d lines", seq)
	}
}

func TestATornLastLineIsLeftOut(t *testing.T) {
	data := write(t, func(w *Writer) {
		_ = w.Append(Root, &Notice{Text: "one"})
		_ = w.Append(Root, &Notice{Text: "two"})
	})
	for end := bytes.IndexByte(data, '\n'); end < len(data)-1; end++ {
		if got := readAll(t, data[:end]); len(got) != 1 {
			t.Fatalf("cut at %d: got %d events", end, len(got))
		}
	}
}

func TestOtherVersionsAndTypes(t *testing.T) {
	event, err := Decode([]byte(`{"v":1,"type":"from.the.future","agent":"1"}`))
	if err != nil || event.Head().Agent != "1" {
		t.Errorf("an unknown type gave %v, %v", event, err)
	}
	if _, err := Decode([]byte(`{"v":2,"type":"notice"}`)); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a later version gave %v", err)
	}
}

func TestSecretsAreRedactedButNotTheHeader(t *testing.T) {
	data := write(t, func(w *Writer) { _ = w.Append(Root, &Notice{Text: "a sk-secret notice"}) })
	if notice, ok := readAll(t, data)[0].(*Notice); !ok || notice.Text != "a [redacted] [redacted]" {
		t.Errorf("got %s", data)
	}
}
