package acp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/nestbox/nestbox/internal/app/format"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/orchestrator"
)

// The ids of the answers.
const (
	allowOnce   sdk.PermissionOptionId = "allow"
	allowAlways sdk.PermissionOptionId = "always"
	reject      sdk.PermissionOptionId = "reject"
)

// approve puts a command or a host to the person at the editor. Any answer but a yes that was on offer refuses.
func (v *view) approve(ctx context.Context, a orchestrator.Approval) (verdict orchestrator.Verdict, err error) {
	session, open := v.opened()
	if !open {
		return verdict, errors.New("the editor cannot ask before the session has begun")
	}
	q := questionOf(a)
	id, shown := v.rootCall(a.Agent, a.Call)
	if !shown || a.Host != "" {
		id = v.start(q.title, q.kind, sdk.WithStartStatus(sdk.ToolCallStatusPending))
		defer func() { v.finish(id, verdict.Allow, q.detail) }()
	}
	v.send()
	response, err := v.editor.RequestPermission(ctx, sdk.RequestPermissionRequest{
		SessionId: session, Options: q.options,
		ToolCall: sdk.ToolCallUpdate{
			ToolCallId: id, Title: sdk.PatchSet(q.title), Kind: sdk.PatchSet(q.kind),
			Content: sdk.PatchSet(output(q.detail)),
		},
	})
	if err != nil {
		return verdict, err
	}
	if response.Outcome.Selected == nil {
		return verdict, errors.New("the question was cancelled")
	}
	choice := response.Outcome.Selected.OptionId
	always := choice == allowAlways && a.Kind != ""
	return orchestrator.Verdict{Allow: choice == allowOnce || always, Always: always}, nil
}

type question struct {
	title, detail string
	kind          sdk.ToolKind
	options       []sdk.PermissionOption
}

func questionOf(a orchestrator.Approval) question {
	no := sdk.PermissionOption{OptionId: reject, Kind: sdk.PermissionOptionKindRejectOnce, Name: "No"}
	yes := sdk.PermissionOption{OptionId: allowOnce, Kind: sdk.PermissionOptionKindAllowOnce, Name: "Yes"}
	if a.Host != "" {
		yes.Name = "Yes, for the rest of the session"
		return question{
			title: "Connect to " + a.Host, detail: "No rule allows " + a.Host + ".", kind: sdk.ToolKindFetch,
			options: []sdk.PermissionOption{yes, no},
		}
	}
	q := question{
		title: truncate.Beginning(a.Command), kind: sdk.ToolKindExecute, options: []sdk.PermissionOption{yes, no},
		detail: fmt.Sprintf("Rated %s: %s\nIn %s:\n\n%s",
			a.Tier, format.Safe(strings.Join(a.Reasons, "; ")), format.Safe(a.Dir), format.Safe(a.Command)),
	}
	if a.Agent != journal.Root {
		q.title = "Subagent " + a.Agent + ": " + q.title
	}
	if a.Kind != "" {
		q.options = []sdk.PermissionOption{yes, {
			OptionId: allowAlways, Kind: sdk.PermissionOptionKindAllowAlways,
			Name: "Yes, and for the rest of the session: " + a.Kind,
		}, no}
	}
	return q
}
