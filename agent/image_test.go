package agent

import (
	"context"
	"fmt"
	"strings"
	"testing"
)

// camera returns so many pictures of about 1,000 tokens for each call.
type camera struct {
	toolFunc
	count int
}

func (c camera) RunWithImages(_ context.Context, call Call) (Result, error) {
	result := Result{Text: "look"}
	for range c.count {
		result.Images = append(result.Images, Image{Width: 1000, Height: 750, SHA256: call.ID})
	}
	return result, nil
}

func TestOldPicturesMakeRoomForNewOnes(t *testing.T) {
	for _, c := range []struct{ window, each, most, shrinks int }{
		{window: 0, each: 1, most: MaxImages, shrinks: 4},
		{window: 0, each: 8, most: MaxImages, shrinks: 60},
		{window: 8000, each: 1, most: 6, shrinks: 30},
	} {
		steps, shrinks := 0, 0
		model := modelFunc(func(request Request) (Reply, error) {
			if request.Summary {
				return Reply{Message: Message{Text: "summary"}}, nil
			}
			count, messages := 0, request.Messages
			for _, m := range messages {
				count += len(m.Images)
				if m.Role == RoleTool && len(m.Images) == 0 && !strings.HasSuffix(m.Text, imagesDropped) {
					t.Fatalf("%+v: a picture went without a word: %q", c, m.Text)
				}
			}
			if newest := messages[len(messages)-1]; count > c.most || len(messages[0].Images) != 1 ||
				steps > 0 && len(newest.Images) != c.each {
				t.Fatalf("%+v: step %d has %d pictures: %+v", c, steps, count, messages)
			}
			if request.Shrunk {
				shrinks++
			}
			steps++
			if steps > 60 {
				return Reply{Message: Message{Text: "done"}}, nil
			}
			return Reply{Message: Message{Calls: []Call{{ID: fmt.Sprint(steps), Name: "tool"}}}}, nil
		})
		a := Agent{Model: model, Tools: []Tool{camera{count: c.each}}, Window: c.window, History: []Message{
			{Role: RoleUser, Text: "task", Images: []Image{{Width: 1000, Height: 750}}},
		}}
		if _, err := a.Run(t.Context(), ""); err != nil || shrinks == 0 || shrinks > c.shrinks {
			t.Errorf("%+v: %v after %d changes of the history", c, err, shrinks)
		}
	}
}

func TestTheFirstTaskKeepsItsPicturesThroughASummary(t *testing.T) {
	model := modelFunc(func(Request) (Reply, error) { return Reply{Message: Message{Text: "summary"}}, nil })
	a := Agent{Model: model, Window: 20_000, History: []Message{
		{Role: RoleUser, Text: "task", Images: []Image{{Width: 1000, Height: 750}}},
		{Role: RoleAssistant, Text: strings.Repeat("work ", 20_000)},
	}}
	if _, err := a.Run(t.Context(), "go on"); err != nil || len(a.History[0].Images) != 1 || size(a.History) > 10_000 {
		t.Errorf("got %v, with %d bytes that begin with %+v", err, size(a.History), a.History[0])
	}
}
