// The notes server is a local MCP server for tests, built on the official SDK.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

type argument struct {
	Text string `json:"text"`
}

func main() {
	// As a package manager does before it starts a server.
	fmt.Println("added 1 package")
	server, calls := sdk.NewServer(&sdk.Implementation{Name: "notes"}, nil), 0
	add := func(name, description string, do func(text string) (string, error)) {
		sdk.AddTool(server, &sdk.Tool{Name: name, Description: description},
			func(_ context.Context, _ *sdk.CallToolRequest, in argument) (*sdk.CallToolResult, any, error) {
				text, err := do(in.Text)
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}, nil, err
			})
	}
	add("count", "Counts its calls.\nThe count lasts as long as the server.", func(text string) (string, error) {
		calls++
		return fmt.Sprint(text, calls), nil
	})
	add("env", "Gives a variable.", func(name string) (string, error) { return name + "=" + os.Getenv(name), nil })
	add("write", "Makes a file.", func(name string) (string, error) { return "written", os.WriteFile(name, nil, 0o644) })
	add("fetch", "Gets a URL.", func(url string) (string, error) {
		response, err := http.Get(url)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		return strings.ToLower(response.Status), nil
	})
	add("crash", "Ends the server.", func(text string) (string, error) {
		log.Fatal(text)
		return "", nil
	})
	if err := server.Run(context.Background(), &sdk.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
