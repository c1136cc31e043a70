package run

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/fleet"
	"github.com/nestbox/nestbox/internal/run/pending"
	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
)

// These bound a commit's message, in characters.
const maxSubject, maxBody = 72, 4000

// Head returns the commit that a private attempt has left checked out, or "".
func (a Attempt) Head() string { return a.head }

// LandOnBranch is Land for a successful attempt that began in a checkout of a commit, and whose changes go on a branch.
// It sets b.Tip, unless there is nothing to commit. The answer must be redacted. Calls come one at a time.
func (r *Root) LandOnBranch(ctx context.Context, b *journal.Branch, attempt Attempt) Attempt {
	host := r.Files.Durable().Host
	tip, notes, err := r.makeBranch(ctx, attempt.Agent, workspace.BranchOptions{
		Branch: gitsync.Branch{Name: b.Name, Tip: b.Tip}, Base: attempt.Base, Tree: attempt.Tree,
		Commit: gitsync.Commit{Start: b.Start, Parent: b.Commit, Message: commitMessage(b.Task, attempt.Answer)},
		Record: func(moves []gitsync.Move) error { return r.log.Append(attempt.Agent, undo.DescribeMoves(moves)) },
	})
	r.log.Notice(attempt.Agent, notes...)
	if err != nil {
		attempt.Err = fmt.Errorf("cannot make branch %s: %w", b.Name, err)
	} else {
		b.Tip = tip
	}
	if err == nil && tip == "" {
		r.log.Notice(attempt.Agent, "there is nothing to commit, so branch "+b.Name+" is not made")
	}
	set := changeSet{agent: attempt.Agent, fate: journal.FateKept, base: attempt.Base, tree: attempt.Tree}
	if attempt.Err == nil && tip != "" {
		set.fate, set.branch = journal.FateBranched, b.Name
	}
	attempt.Changes, err = recordChanges(r.log, host, set)
	attempt.Err = cmp.Or(attempt.Err, err)
	return attempt
}

func (r *Root) makeBranch(
	ctx context.Context, agent string, options workspace.BranchOptions,
) (tip string, notes []string, err error) {
	if r.supervisor.Executor.Fleet == nil {
		return r.Files.MakeBranch(ctx, options)
	}
	ctx, cancel := windUp(ctx)
	defer cancel()
	where := placement{agent: agent, what: "the making of its branch", visit: true, alone: true}
	err = r.supervisor.onWorkers(ctx, where, func(seat *fleet.Seat, _ int) (err error) {
		options.On = seat.Site
		tip, notes, err = r.Files.MakeBranch(ctx, options)
		return err
	})
	return tip, notes, err
}

// commitMessage has the task's first line as its subject, and the answer as its body.
func commitMessage(task, answer string) string {
	printable := func(text string) string {
		return strings.TrimSpace(strings.Map(func(c rune) rune {
			if unicode.IsControl(c) && c != '\n' && c != '\t' {
				return -1
			}
			return c
		}, text))
	}
	line, _, _ := strings.Cut(printable(task), "\n")
	line = cmp.Or(strings.Join(strings.Fields(line), " "), "Commit the changes of a nestbox run")
	body := truncate.New(maxBody)
	subject := []rune(strings.TrimSuffix(line, "."))
	if len(subject) > maxSubject {
		_, _ = body.Write([]byte(line + "\n\n"))
		cut := string(subject[:maxSubject-1])
		if space := strings.LastIndex(cut, " "); space > len(cut)/2 {
			cut = cut[:space]
		}
		subject = []rune(cut + "…")
	}
	_, _ = body.Write([]byte(printable(answer)))
	return strings.TrimSpace(string(subject) + "\n\n" + body.String())
}

// rootBranch is the branch that takes the root's work, each time that a piece of it succeeds.
type rootBranch struct {
	journal.Branch
	// answer is that of the turn. If several attempts did its work, picked is the commit of the one that was picked.
	answer, picked string
}

// WorkOnBranch makes the root's work go on a branch. Its files must be a review's copy of b.Commit.
func (r *Root) WorkOnBranch(b journal.Branch) { r.branch = &rootBranch{Branch: b} }

// beginOnBranch has the work go on from the commit that the last piece of it ended with.
func (r *Root) beginOnBranch(ctx context.Context) error {
	if checkout := r.Files.Review(); checkout.Head() != r.branch.Commit {
		if err := checkout.ResetHead(ctx, r.branch.Commit); err != nil {
			return r.life.SandboxFailed(ctx, err)
		}
	}
	r.branch.Done, r.branch.picked = false, ""
	r.recordBranch()
	return nil
}

func (r *Root) recordBranch() {
	event := r.branch.Branch
	r.log.Record(journal.Root, &event)
}

// endOnBranch puts the work on the branch if it has succeeded, and otherwise keeps it as a review does.
func (r *Root) endOnBranch(ctx context.Context, err error) error {
	b, checkout := r.branch, r.Files.Review()
	defer r.recordBranch()
	b.Task = cmp.Or(r.Agent.Task, b.Task)
	secured, lost := secureCommits(ctx, r.log, r.pending, r.Agent)
	if secured {
		b.Commit = cmp.Or(b.picked, checkout.Head(), b.Commit)
	}
	if err = cmp.Or(err, lost); err != nil {
		return r.keepReview(ctx, err)
	}
	attempt := Attempt{Agent: journal.Root, Answer: b.answer, Base: checkout.Base()}
	if attempt.Tree, err = checkout.Collect(ctx, r.warn); err != nil {
		return r.salvageReview(ctx, err)
	}
	if attempt = r.LandOnBranch(ctx, &b.Branch, attempt); attempt.Err == nil {
		b.Commit, b.Done = cmp.Or(b.Tip, b.Commit), true
		r.pending.Drop(pending.ChangesOf(journal.Root))
	}
	return attempt.Err
}
