package guestcmd

import (
	"os"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

// fakeHost has the server a, whose tools return the result that they are given, and the server down.
func fakeHost(message protocol.Message) rpc.Answer {
	switch request := message.(rpc.MCP); {
	case request.Verb == rpc.MCPServers:
		return rpc.Answer{Text: `[{"Name":"down"},{"Name":"a"}]`}
	case request.Server == "down":
		return rpc.Answer{Code: 1, Error: "down: no answer"}
	case request.Verb == rpc.MCPTools:
		return rpc.Answer{Text: `[{"name":"t","description":"\n One.\nTwo.","inputSchema":{"type":"object"}}]`}
	default:
		return rpc.Answer{Text: request.Arguments}
	}
}

func TestMCPCommand(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	const text = `{"content":[{"type":"text","text":"hi"}]}`
	for _, tc := range []struct {
		args, stdin string
		code        int
		want        string
	}{
		{"list", "", 1, "a t  One.\nmcp: down: no answer\n"},
		{"list a --json", "", 0, `{"server":"a","tool":{"name":"t",`},
		{"describe a t", "", 0, "t\nOne.\nTwo.\nArguments: {\"type\":\"object\"}\n"},
		{"describe a u", "", 2, `mcp: a has no tool "u"`},
		{"call a t " + text, "", 0, "hi\n"},
		{"--json call a t", "", 0, "{}\n"},
		{"call a t -", "\uFEFF" + text + "\r\n", 0, "hi\n"},
		{"call a t -", strings.Repeat(" ", rpc.MaxMCPArguments) + "{}", 2, "mcp: the arguments are over the limit"},
		{`call a t {"structuredContent":{"n":1}}`, "", 0, "{\"n\":1}\n"},
		{`call a t {"isError":true,"content":[{"text":"why"}]}`, "", 1, "why\nmcp: t has failed\n"},
		{`call a t {"content":[{"uri":"x:link"},{"resource":{"uri":"x:y","text":"inner"}}]}`, "", 0, "x:link\ninner\n"},
		{`call a t {"content":[{"mimeType":"a/../b","data":"aGk="}]}`, "", 0, "[a/../b of 2 bytes, saved as " + dir},
		{"call a t [1]", "", 2, "mcp: the arguments must be one JSON object"},
		{"call a t null", "", 2, "mcp: the arguments must be one JSON object"},
		{"call a t n=1", "", 2, "mcp: the arguments are not JSON"},
		{"call a", "", 2, "usage:"},
		{"", "", 2, "usage:"},
		{"call --help", "", 0, "usage:"},
	} {
		var out strings.Builder
		command := mcpCommand{ask: fakeHost, stdin: strings.NewReader(tc.stdin), stdout: &out, stderr: &out}
		if code := command.run(strings.Fields(tc.args)); code != tc.code || !strings.HasPrefix(out.String(), tc.want) {
			t.Errorf("mcp %s: got %d and %q, want %d and %q", tc.args, code, out.String(), tc.code, tc.want)
		}
	}
	if saved, _ := os.ReadDir(dir); len(saved) != 1 || !strings.HasSuffix(saved[0].Name(), ".bin") {
		t.Errorf("it has saved %v", saved)
	}
}
