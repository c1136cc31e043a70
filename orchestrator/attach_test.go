package orchestrator

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

// pictureOf returns a PNG that is so many pixels wide.
func pictureOf(width int) []byte {
	var data bytes.Buffer
	_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, width, 1)))
	return data.Bytes()
}

// viewer runs its task as a command, and then answers with the width of every picture that it has and its last result.
func viewer(c scripted.Conversation) scripted.Turn {
	if c.Step == 0 {
		return scripted.Bash(c.Task[strings.LastIndex(c.Task, "$ ")+2:])
	}
	var widths []int
	for _, m := range c.Messages {
		for _, sent := range m.Images {
			config, _ := png.DecodeConfig(bytes.NewReader(sent.Data))
			widths = append(widths, config.Width)
		}
	}
	return scripted.Answer(fmt.Sprint("saw ", widths, " ", c.Results[0]))
}

func (w *world) startWith(reply func(scripted.Conversation) scripted.Turn, model ModelOptions, options Options) *Run {
	server, err := scripted.Start(reply)
	w.check(err)
	w.Cleanup(func() { server.Close() })
	model.BaseURL = server.URL()
	if model.Model == "" {
		model.Model = "scripted"
	}
	options.Model, err = NewModel(model)
	w.check(err)
	return w.start("", options)
}

func (w *world) attach(r *Run, width int) {
	picture, err := ReadImage(bytes.NewReader(pictureOf(width)))
	w.check(err)
	w.check(r.Attach(picture))
}

func TestPicturesReachTheModelAndOutlastAResume(t *testing.T) {
	w := newWorld(t)
	r := w.startWith(viewer, ModelOptions{}, Options{})
	w.attach(r, 1)
	w.turn(r, "$ view_image 2; view_image 2", "saw [1 2 2]")
	w.turn(r, `$ agent '$'' view_image 3'`, "saw [1 2 2] saw [3]")
	w.check(r.End(nil))
	events, _ := os.ReadFile(w.journalOf(r))
	stored, _ := os.ReadDir(string(journal.ImagesOf(w.journalOf(r))))
	if len(stored) != 3 || bytes.Contains(events, []byte(`"data"`)) {
		t.Errorf("the run has the pictures %v, and the events %s", stored, events)
	}

	replay := w.start("", Options{Replay: w.journalOf(r)})
	_, err := replay.Replay(t.Context())
	w.check(err)
	w.check(replay.End(nil))

	resumed := w.startWith(viewer, ModelOptions{}, Options{Resume: w.journalOf(r)})
	w.turn(resumed, "$ true", "saw [1 2 2]")
	w.check(os.RemoveAll(string(journal.ImagesOf(w.journalOf(r)))))
	w.turn(resumed, "$ true", "saw [1 2 2]")
	w.check(resumed.End(nil))

	tellsAll := func(c scripted.Conversation) scripted.Turn { return scripted.Answer(fmt.Sprint(c.Messages)) }
	w.turn(w.startWith(tellsAll, ModelOptions{}, Options{Resume: w.journalOf(r)}), "again", "no longer stored")
}

func TestAReplayReportsAPictureThatDiffers(t *testing.T) {
	w := newWorld(t)
	r := w.startWith(viewer, ModelOptions{}, Options{})
	w.turn(r, "$ read -r n <width; view_image ${n:-1} 2>&1; echo 2 >width", "saw [1]")
	w.check(r.End(nil))
	replay := w.start("", Options{Replay: w.journalOf(r)})
	if _, err := replay.Replay(t.Context()); err == nil {
		t.Error("the replay passed")
	}
	w.wantIn(fmt.Sprint(eventsOf[*journal.Difference](w, replay)[1]), "the pictures of step 1", "1x1 ", "2x1 ")
}

func TestEveryAttemptGetsTheAttachedPictures(t *testing.T) {
	w := newWorld(t)
	r := w.startWith(viewer, ModelOptions{}, Options{Check: Check{Until: "true", Attempts: 2}})
	w.attach(r, 5)
	w.turn(r, "$ true", "saw [5]")
}

func TestACommandShowsOnlySoManyPictures(t *testing.T) {
	w := newWorld(t)
	w.turn(w.startWith(viewer, ModelOptions{}, Options{}), "$ view_image 2000; for i in {1..9}; do view_image $i; done",
		"saw [1 2 3 4 5 6 7]", "not scaled down", "one command can show 8 pictures")
}

func TestAModelWithoutVisionGetsANote(t *testing.T) {
	// Of the first model nestbox knows that it has no vision.
	for wantRefusals, model := range []ModelOptions{{Model: "deepseek-v4-pro", Provider: "deepseek", APIKey: "k"}, {}} {
		w, refusals := newWorld(t), 0
		r := w.startWith(func(c scripted.Conversation) scripted.Turn {
			for _, m := range c.Messages {
				if len(m.Images) > 0 {
					refusals++
					return scripted.Turn{Status: http.StatusBadRequest, Text: "content must be a string"}
				}
			}
			return viewer(c)
		}, model, Options{})
		for range 2 {
			w.turn(r, "$ view_image 1", "saw []", "you cannot see pictures")
		}
		if notices := eventsOf[*journal.Notice](w, r); len(notices) != 1 || refusals != wantRefusals {
			t.Fatalf("%s: %d refusals, and the notices %v", model.Model, refusals, notices)
		}
	}
}

func TestToolsReturnPictures(t *testing.T) {
	w := newWorld(t)
	r := w.start("", Options{})
	w.wantError(r.Attach(agent.Image{}), ErrOptions, "ReadImage")
	tools, err := r.Tools(t.Context())
	w.check(err)
	result, err := tools.CallWithImages(t.Context(), "bash", `{"command": "view_image 4"}`)
	w.check(err)
	if config, err := png.DecodeConfig(bytes.NewReader(result.Images[0].Data)); err != nil || config.Width != 4 {
		t.Errorf("got %+v, %v", config, err)
	}
}
