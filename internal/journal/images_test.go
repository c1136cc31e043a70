package journal

import (
	"os"
	"testing"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/redact"
)

func TestPicturesAreStoredOnceAndGoWithTheirRun(t *testing.T) {
	state := t.TempDir()
	create := func(id string) *Writer {
		w, err := Create(state, id, redact.New(), nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		return w
	}
	first, second := create("20260101-000000-aaaaaa"), create("20260101-000001-bbbbbb")
	picture := agent.Image{MediaType: "image/png", Data: []byte("pixels")}
	_, _ = first.Images().Save(picture)
	name, err := first.Images().Save(picture)
	if err != nil || name.Data != nil {
		t.Fatalf("got %+v, %v", name, err)
	}
	if err := second.Images().Share(first.Images(), []agent.Image{name}); err != nil {
		t.Fatal(err)
	}
	_ = first.Close()
	defer second.Close()

	for _, c := range []struct {
		maxAge time.Duration
		want   int
	}{{time.Hour, 0}, {-time.Hour, 1}} {
		if removed, err := PruneImages(state, c.maxAge, nil); removed != c.want || err != nil {
			t.Errorf("at %v, %d were removed, %v", c.maxAge, removed, err)
		}
	}
	if _, err := first.Images().Load(name); err == nil {
		t.Error("the old run still has its picture")
	}
	if got, err := second.Images().Load(name); string(got.Data) != "pixels" || err != nil {
		t.Errorf("the live run has %q, %v", got.Data, err)
	}

	path, _ := second.Images().path(name)
	_ = os.WriteFile(path, []byte("other"), 0o600)
	for _, image := range []agent.Image{name, {MediaType: "image/png", SHA256: "../events"}} {
		if _, err := second.Images().Load(image); err == nil {
			t.Errorf("%+v was loaded", image)
		}
	}
}
