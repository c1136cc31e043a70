package run

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/run/picture"
)

// The notes that a model gets in place of pictures.
const (
	noteNoVision = "\n[A picture is left out here, because you cannot see pictures. " +
		"Do not guess what it shows: find another way, or say that you could not see it.]"
	noteImageGone = "\n[A picture is left out here, because it is no longer stored.]"
)

// vision sends one agent's pictures to its model. A history only names them, so they stay out of the journal's events
// and off a subagent's pipe.
type vision struct {
	*conversation
	// textOnly is set once the model is known to take no pictures.
	textOnly bool
}

// complete calls the model, with notes in place of the pictures if it takes none.
func (v *vision) complete(ctx context.Context, request agent.Request) (agent.Reply, error) {
	hasImages := func(m agent.Message) bool { return len(m.Images) > 0 }
	if v.model.replay != nil || !slices.ContainsFunc(request.Messages, hasImages) {
		return v.model.Complete(ctx, request)
	}
	if traits := v.model.Info.Traits; traits.Known && !traits.Vision && !v.textOnly {
		v.giveUp(v.model.Info.Name + " cannot see pictures")
	}
	reply, err := v.model.Complete(ctx, v.fill(request, !v.textOnly))
	refusal, refused := errors.AsType[*model.Error](err)
	if v.textOnly || !refused || !mayBeAboutImages(refusal) {
		return reply, err
	}
	// Servers word this refusal in too many ways to tell it from others, except by trying.
	spent := reply.Usage
	if reply, err = v.model.Complete(ctx, v.fill(request, false)); err == nil {
		v.giveUp("the model server refused a request with pictures (" + refusal.Message + ")")
	}
	reply.Usage = reply.Usage.Plus(spent)
	return reply, err
}

func mayBeAboutImages(e *model.Error) bool {
	return e.BadRequest() || e.Status == http.StatusRequestEntityTooLarge || e.Mentions("image", "multimodal", "vision")
}

func (v *vision) giveUp(why string) {
	v.textOnly = true
	v.log.Notice(v.agent.ID, why+", so the model is told that they are left out; use a model with vision")
}

// fill returns the request with the Data of its pictures, or with notes in their place. A subagent's container writes
// its own requests, so only the run's stored pictures count, and only so many.
func (v *vision) fill(request agent.Request, sees bool) agent.Request {
	request.Messages = slices.Clone(request.Messages)
	room := agent.MaxImages
	for i, m := range slices.Backward(request.Messages) {
		filled := agent.Result{Text: m.Text + noteNoVision}
		if sees || len(m.Images) == 0 {
			filled = loadImages(v.log.Images(), agent.Result{Text: m.Text, Images: m.Images}, room)
		}
		room = max(room-len(m.Images), 0)
		request.Messages[i].Text, request.Messages[i].Images = filled.Text, filled.Images
	}
	return request
}

// loadImages adds the Data of up to so many pictures, and a note if any is missing.
func loadImages(store journal.Images, named agent.Result, most int) agent.Result {
	loaded := agent.Result{Text: named.Text}
	for _, name := range named.Images[:min(len(named.Images), most)] {
		if image, err := store.Load(name); err == nil {
			loaded.Images = append(loaded.Images, image)
		}
	}
	if len(loaded.Images) < len(named.Images) {
		loaded.Text += noteImageGone
	}
	return loaded
}

// userImages returns the last pictures that the user has given in a conversation, as many as one task may have.
func userImages(history []agent.Message) (images []agent.Image) {
	for _, m := range history {
		if m.Role == agent.RoleUser {
			images = append(images, m.Images...)
		}
	}
	return images[max(len(images)-picture.MaxCount, 0):]
}
