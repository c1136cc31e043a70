package undo

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// pruneRefs removes the refs of those of a workspace's runs that are gone. A failure loses nothing, and the next Prune
// tries again.
func (p *pruner) pruneRefs(ctx context.Context, kept, gone []*Record) {
	if len(gone) == 0 {
		return
	}
	root := gone[0].Start.Workspace
	if !gitsync.MayHaveKeptRefs(root) {
		return
	}
	w, err := locate.Find(root)
	if err != nil {
		return
	}
	repo, err := gitsync.Open(w)
	var pruned gitsync.Pruned
	options := gitsync.PruneOptions{
		GoneMoves: allMoves(gone), KeptMoves: allMoves(kept),
		Bundle: filepath.Join(p.state, "bundles", journal.NewID()+".bundle"),
	}
	for _, r := range gone {
		options.Runs = append(options.Runs, r.Start.Run)
	}
	if repo != nil {
		pruned, err = repo.Prune(ctx, options)
	}
	if err != nil {
		p.Warn(fmt.Sprintf("the refs below refs/nestbox/ in %s stay: %v", root, err))
		return
	}
	for _, ref := range pruned.Refs {
		p.Removed(fmt.Sprintf("%s (was %.12s) in %s", ref.Ref, ref.Old, root))
	}
	if pruned.Bundled {
		p.Warn(fmt.Sprintf("no branch or tag has some of the pruned refs' commits, so they are saved; in %s, "+
			"`git fetch %s 'refs/nestbox/*:refs/recovered/*'` brings them back", root, options.Bundle))
	}
}

func allMoves(runs []*Record) (moves []gitsync.Move) {
	for _, r := range runs {
		for _, refs := range r.refs {
			for _, move := range refs.Moves {
				moves = append(moves, gitsync.Move(move))
			}
		}
	}
	return moves
}
