package acp

import (
	"context"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/orchestrator"
)

// chooser is an editor that always takes the same option.
type chooser struct {
	choice  sdk.PermissionOptionId
	asked   sdk.RequestPermissionRequest
	updates []sdk.SessionUpdate
}

func (c *chooser) SessionUpdate(_ context.Context, n sdk.SessionNotification) error {
	c.updates = append(c.updates, n.Update)
	return nil
}

func (c *chooser) RequestPermission(
	_ context.Context, r sdk.RequestPermissionRequest,
) (sdk.RequestPermissionResponse, error) {
	c.asked = r
	return sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeSelected(c.choice)}, nil
}

func TestAHostOrASubagentIsAskedAboutInACallOfItsOwn(t *testing.T) {
	for _, a := range []orchestrator.Approval{
		{Agent: journal.Root, Call: "c", Host: "a.test:443"},
		{Agent: "1", Call: "c", Command: "rm x", Tier: "high"},
	} {
		// Neither question offers "always".
		for choice, want := range map[sdk.PermissionOptionId]bool{allowOnce: true, allowAlways: false, reject: false} {
			e := &chooser{choice: choice}
			v := newView(e, "/work")
			v.open("session")
			v.startCall("c", "the root's command")
			verdict, err := v.approve(t.Context(), a)
			if err != nil || verdict != (orchestrator.Verdict{Allow: want}) || len(e.updates) != 3 {
				t.Fatalf("%s for %+v gives %+v, %v after %d updates", choice, a, verdict, err, len(e.updates))
			}
			id := e.asked.ToolCall.ToolCallId
			if id != e.updates[1].ToolCall.ToolCallId || id != e.updates[2].ToolCallUpdate.ToolCallId {
				t.Errorf("the call %s of %+v was not begun and ended", id, a)
			}
		}
	}
}
