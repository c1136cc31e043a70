package gateway

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"
)

// The files are written after the clients' documented and reported requests, with the fields at the top in order.
func TestWhatAgentsSendArrivesByteForByte(t *testing.T) {
	for file, path := range map[string]string{"claude-code": messages, "codex": responses, "opencode": chat} {
		body, err := os.ReadFile("testdata/" + file + ".json")
		var want bytes.Buffer
		if err != nil || json.Compact(&want, body) != nil {
			t.Fatal(file, err)
		}
		g := newRig(t, answer(200, "application/json", "{}"))
		got := g.post(path, string(body))
		if g.requests() != want.String() {
			t.Errorf("%s\nsent %s\nwant %s\nreply %s", file, g.requests(), &want, got)
		}
	}
}

// within puts a value in each of the frames, at their @.
func within(value string, frames ...string) (bodies []string) {
	for _, frame := range frames {
		bodies = append(bodies, strings.Replace(frame, "@", value, 1))
	}
	return bodies
}

func TestWhatReachesOutIsRefusedAtAnyDepth(t *testing.T) {
	blocks := []string{
		`{"system":[@]}`, `{"messages":[{"content":[@]}]}`,
		`{"messages":[{"content":[{"type":"tool_result","content":[@]}]}]}`,
		`{"messages":[{"content":[{"type":"document","source":{"type":"content","content":[@]}}]}]}`,
		`{"messages":[{"content":[{"type":"search_result","content":[@]}]}]}`,
	}
	change := `{"type":"tool_addition","tool":{"type":"tool_definition","definition":@}}`
	anthropicTools := append(within(change, `{"messages":[{"content":[@]}]}`,
		`{"messages":[{"content":[{"type":"compaction","tool_changes":[@]}]}]}`), `{"tools":[@]}`)
	openAITools := []string{
		`{"tools":[@]}`, `{"tools":[{"type":"namespace","tools":[@]}]}`,
		`{"input":[{"type":"additional_tools","tools":[@]}]}`,
		`{"input":[{"type":"tool_search_output","tools":[{"type":"namespace","tools":[@]}]}]}`,
	}
	// The user has allowed the name fresh.
	fresh := []string{`{"fresh":@}`, `{"fresh":{"a":[{"b":@}]}}`, `{"tools":[{"type":"fresh","a":@}]}`}
	g := newRig(t, answer(200, "application/json", "{}"))
	for _, c := range []struct {
		path           string
		frames, values []string
	}{
		{messages, append(blocks, fresh...), []string{
			`{"type":"image","source":{"type":"url","url":"http://localhost/a.png"}}`,
			`{"type":"image","source":{"type":"file","file_id":"f"}}`,
			`{"type":"image","source":{"type":"base64","url":"//localhost/a.png"}}`,
			`{"type":"container_upload","file_id":"f"}`, `{"type":"mcp_tool_use"}`, `{"type":"server_tool_use"}`,
			`{"type":"text","new":{"a":["HTTP:\/\/localhost"]}}`, `{"type":"text","new":{"file_id":"f"}}`,
		}},
		{messages, append(anthropicTools, fresh...), []string{
			`{"type":"web_search_20250305","name":"web_search"}`, `{"type":"web_fetch_20260318"}`,
			`{"type":"code_execution_20260521"}`, `{"type":"mcp_toolset"}`, `{"type":"advisor_20260301"}`,
			`{"type":"tool_search_tool_regex_20251119"}`, `{"type":"custom","type":"web\u005fsearch_20250305"}`,
			`{"name":"a","input_schema":{"$ref":"http://localhost/s"}}`,
		}},
		{responses, append(openAITools, fresh...), []string{
			`{"type":"web_search"}`, `{"type":"web_search_preview_2025_03_11"}`, `{"type":"code_interpreter"}`,
			`{"type":"mcp","server_url":"http://localhost"}`, `{"type":"image_generation"}`, `{"type":"file_search"}`,
			`{"type":"shell","environment":{"type":"container_auto"}}`, `{"type":"programmatic_tool_calling"}`,
			`{"type":"tool_search","execution":"server"}`,
		}},
		{responses, []string{`{"tools":[@]}`}, []string{
			`{"type":"tool_search"}`, `{"type":"shell"}`, `{"type":"shell","environment":null}`,
		}},
		{messages, []string{`{@}`}, []string{
			`"mcp_servers":[]`, `"container":"c"`, `"thread":{"type":"continue"}`, `"plugins":[]`, `"models":[]`,
		}},
	} {
		for _, value := range c.values {
			for _, body := range within(value, c.frames...) {
				got := g.post(c.path, body)
				if !strings.HasPrefix(got, "400 false") || strings.Contains(got, "--gateway-allow w") {
					t.Errorf("%s gave %s", body, got)
				}
			}
		}
	}
	if g.requests() != "" {
		t.Errorf("the provider got %s", g.requests())
	}
}

func TestWhatIsNewTakesTheUsersSetting(t *testing.T) {
	for _, path := range []string{chat, responses, messages} {
		for _, frame := range []string{`"@":{"a":[1]}`, `"tools":[{"type":"@","a":1}]`} {
			g := newRig(t, answer(200, "application/json", "{}"))
			got := g.post(path, "{"+within("novel", frame)[0]+"}")
			if !strings.Contains(got, "--gateway-allow novel ") {
				t.Errorf("%s, %s: got %s", path, frame, got)
			}
			allowed := within("fresh", frame)[0]
			got = g.post(path, "{"+allowed+"}")
			if !strings.Contains(g.requests(), allowed) {
				t.Errorf("%s, %s: got %s, and sent %s", path, frame, got, g.requests())
			}
		}
	}
	for name, ok := range map[string]bool{
		"novel": true, "provider": true, "mcp_servers": false, "Web_Search_Options": false, "": false, "a b": false,
	} {
		if err := CheckAllowed(name); (err == nil) != ok {
			t.Errorf("allowing %q gave %v", name, err)
		}
	}
}

func TestWhatChangesThePriceOrTheModelIsLeftOut(t *testing.T) {
	g := newRig(t, answer(200, "application/json", "{}"))
	g.post(messages, `{"model":"other","speed":"fast","service_tier":"auto","fallbacks":[{"model":"other"}],`+
		`"diagnostics":{"previous_message_id":"m"},"tools":[{"name":"a","Type":"web_search_20250305"}]}`)
	if want := `{"model":"pinned","tools":[{"name":"a"}]}`; g.requests() != want {
		t.Errorf("sent %s", g.requests())
	}
}

func TestASwitchInQuotesIsRefused(t *testing.T) {
	for body, path := range map[string]string{`{"stream":"true"}`: chat, `{"background":"false"}`: responses} {
		g := newRig(t, answer(200, "application/json", "{}"))
		if got := g.post(path, body); !strings.Contains(got, "without quotes") || g.requests() != "" {
			t.Errorf("%s: got %s", body, got)
		}
	}
}
