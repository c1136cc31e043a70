package scripted

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	goopenai "github.com/sashabaranov/go-openai"
	"go.uber.org/goleak"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/openai"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

func start(t *testing.T, script func(Conversation) Turn) (*Server, *model.Client) {
	t.Helper()
	server, err := Start(script)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	client, err := openai.New(model.Config{Retries: -1, BaseURL: server.URL(), APIKey: "placeholder", Model: "m"})
	if err != nil {
		t.Fatal(err)
	}
	return server, client
}

func task(text string) agent.Request {
	return agent.Request{Messages: []agent.Message{{Role: agent.RoleUser, Text: text}}}
}

func TestRoundTrip(t *testing.T) {
	seen := make(chan Conversation, 1)
	_, client := start(t, func(c Conversation) Turn {
		seen <- c
		turn := Bash(`echo "née"`, "true")
		turn.Text, turn.Tokens = "日本語 text", 5000
		return turn
	})
	history := []agent.Message{
		{Role: agent.RoleSystem, Text: "rules"},
		{Role: agent.RoleUser, Text: "first"},
		{Role: agent.RoleAssistant, Calls: []agent.Call{{ID: "a", Name: "bash", Arguments: "{}"}}},
		{Role: agent.RoleTool, CallID: "a", Text: "old"},
		{Role: agent.RoleUser, Text: "second"},
		{Role: agent.RoleAssistant, Calls: []agent.Call{{ID: "b", Name: "bash", Arguments: "{}"}}},
		{Role: agent.RoleTool, CallID: "b", Text: "new"},
	}
	req := agent.Request{Messages: history, Tools: []agent.ToolSpec{{Name: "bash"}}}
	reply, err := client.Complete(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	want := Conversation{
		Model: "m", System: "rules", Task: "second", Results: []string{"new"}, Step: 1,
		Messages: history, Tools: []string{"bash"}, Authorization: "Bearer placeholder",
	}
	if got := <-seen; !reflect.DeepEqual(got, want) {
		t.Errorf("the script saw\n%+v, want\n%+v", got, want)
	}
	message := agent.Message{Role: agent.RoleAssistant, Text: "日本語 text", Calls: []agent.Call{
		{ID: "call_7_0", Name: "bash", Arguments: `{"command":"echo \"née\""}`},
		{ID: "call_7_1", Name: "bash", Arguments: `{"command":"true"}`},
	}}
	if !reflect.DeepEqual(reply.Message, message) || reply.Usage.TotalTokens != 5000 || reply.Usage.Estimated {
		t.Errorf("got %+v", reply)
	}
}

func TestWithoutStreaming(t *testing.T) {
	server, _ := start(t, func(c Conversation) Turn { return Answer(c.Task) })
	config := goopenai.DefaultConfig("")
	config.BaseURL = server.URL()
	resp, err := goopenai.NewClientWithConfig(config).CreateChatCompletion(t.Context(), goopenai.ChatCompletionRequest{
		Messages: []goopenai.ChatCompletionMessage{{Role: "user", Content: "echo"}},
	})
	if err != nil || resp.Choices[0].Message.Content != "echo" || resp.Usage.TotalTokens == 0 {
		t.Errorf("got %+v, %v", resp, err)
	}
}

func TestStatus(t *testing.T) {
	_, client := start(t, func(Conversation) Turn { return Turn{Status: 503, Text: "on fire"} })
	_, err := client.Complete(t.Context(), task("x"))
	if !strings.Contains(fmt.Sprint(err), "503 Service Unavailable: on fire") {
		t.Errorf("got %v", err)
	}
}

func TestCloseEndsADelay(t *testing.T) {
	asked := make(chan struct{})
	server, client := start(t, func(Conversation) Turn {
		close(asked)
		return Turn{Text: "late", Delay: time.Hour}
	})
	go func() {
		<-asked
		server.Close()
	}()
	if reply, err := client.Complete(t.Context(), task("x")); err == nil {
		t.Errorf("got %+v", reply)
	}
}

func TestInvalidHistories(t *testing.T) {
	type history = []goopenai.ChatCompletionMessage
	user := goopenai.ChatCompletionMessage{Role: "user", Content: "x"}
	calling := goopenai.ChatCompletionMessage{Role: "assistant", ToolCalls: []goopenai.ToolCall{{ID: "a"}}}
	result := goopenai.ChatCompletionMessage{Role: "tool", ToolCallID: "a", Content: "x"}
	server, _ := start(t, func(Conversation) Turn { return Answer("accepted") })
	config := goopenai.DefaultConfig("")
	config.BaseURL = server.URL()
	client := goopenai.NewClientWithConfig(config)
	for _, tt := range []struct {
		messages history
		want     string
	}{
		{nil, "no messages"},
		{history{user, calling}, "has no result"},
		{history{user, calling, user, result}, "has no result"},
		{history{user, result}, "no such call"},
		{history{user, calling, {Role: "tool", ToolCallID: "a"}}, "(tool) is empty"},
		{history{user, {Role: "assistant"}, user}, "(assistant) is empty"},
		{history{user, calling, result, calling, result}, "repeated"},
	} {
		_, err := client.CreateChatCompletion(t.Context(), goopenai.ChatCompletionRequest{Messages: tt.messages})
		if got := fmt.Sprint(err); !strings.Contains(got, "400") || !strings.Contains(got, tt.want) {
			t.Errorf("got %s; want 400 and %q", got, tt.want)
		}
	}
}
