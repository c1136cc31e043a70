package run

import (
	"strings"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/base/remedy"
	"github.com/nestbox/nestbox/internal/journal"
)

// note says what stood in a command's way, in one wording for each reader. The user's names the flag or the setting
// that would help, and the model's only what the model can do. A replay looks for both in the recorded results, so
// neither may change.
type note struct {
	user, model string
	// quiet is set if the user need not hear of it while a model is at work.
	quiet bool
}

// plainNote returns a note that is the same for both readers.
func plainNote(text string) note { return note{user: text, model: text} }

// remedyNote returns a note that says what has happened, and then what each reader can do.
func remedyNote(what, user, model string) note { return note{user: what + user, model: what + model} }

// advisor words notes for one agent's model. A nil advisor stands for a person, who reads the command's output. It is
// safe for concurrent use.
type advisor struct {
	agent    string
	log      *journal.Writer
	redactor *redact.Redactor
	replay   *replayer
}

func (s *Supervisor) newAdvisor(a *Agent, replay *replayer) *advisor {
	return &advisor{agent: a.ID, log: s.Log, redactor: s.Redactor, replay: replay}
}

// word returns the reader's wording. Models once got the user's, and get it again in a replay of such a journal.
func (a *advisor) word(n note) string {
	if a == nil || a.replay != nil && a.replay.player.WasTold(a.redactor.String(n.user)) {
		return n.user
	}
	return n.model
}

// tell is word for a list of notes. It also gives the user, as a notice, each one that the model gets in other words.
func (a *advisor) tell(notes ...note) []string {
	var texts []string
	for _, n := range notes {
		text := a.word(n)
		texts = append(texts, text)
		if text != n.user && !n.quiet {
			a.log.Notice(a.agent, n.user)
		}
	}
	return texts
}

// tellOf is tell for one note. The notice begins with its subject, which the model knows.
func (a *advisor) tellOf(subject string, n note) string {
	text := a.word(n)
	if text != n.user {
		a.log.Notice(a.agent, subject+n.user)
	}
	return text
}

// forUser returns the user's wording of each note.
func forUser(notes []note) (texts []string) {
	for _, n := range notes {
		texts = append(texts, n.user)
	}
	return texts
}

// forModel returns the model's wording of each note.
func forModel(notes []note) (texts []string) {
	for _, n := range notes {
		texts = append(texts, n.model)
	}
	return texts
}

// failureNote describes the error of a subagent to its caller.
func failureNote(err error) note {
	text := "the subagent failed: " + err.Error()
	advice := remedy.Of(err)
	what, _, found := strings.Cut(text, "; "+advice)
	if advice == "" || !found {
		return plainNote(text)
	}
	return remedyNote(what, text[len(what):], "; give a subagent a smaller task, or do the rest yourself")
}
