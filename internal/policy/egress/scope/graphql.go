package scope

import (
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

// maxTokens also bounds how deep the parser recurses.
const maxTokens = 50_000

func isGraphQL(decodedPath string) bool { return strings.EqualFold(path.Base(decodedPath), "graphql") }

// onlyQueries reports whether a request to a GraphQL endpoint has no mutation or subscription. safe says that its
// method only reads, and then the document is in the URL.
func onlyQueries(req *http.Request, safe bool) bool {
	if safe {
		return !slices.ContainsFunc(arguments(req, "query"), func(document string) bool { return !isQuery(document) })
	}
	if !posts(req, "application/json") {
		return false
	}
	document, ok := member(req, "query", "variables", "operationName")
	return ok && isQuery(document)
}

func isQuery(document string) bool {
	// Parsers differ on whether a carriage return ends a comment, and so on what the rest of the document is.
	if strings.ContainsAny(strings.ReplaceAll(document, "\r\n", ""), "\r\u2028\u2029") {
		return false
	}
	parsed, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: document}, maxTokens)
	return err == nil && len(parsed.Operations) > 0 &&
		!slices.ContainsFunc(parsed.Operations, func(o *ast.OperationDefinition) bool {
			return o.Operation != ast.Query
		})
}
