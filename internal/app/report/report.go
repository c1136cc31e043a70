// Package report writes a run for others to read: its journal as one self-contained HTML page that runs no script, and
// the results of a map as JUnit XML.
package report

import (
	"crypto/sha256"
	_ "embed" // The page's template and style.
	"encoding/base64"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/app/format"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	style string
)

// Write writes the page.
func (p *Page) Write(w io.Writer) error {
	digest := sha256.Sum256([]byte(style))
	page, err := template.New("page").Funcs(template.FuncMap{
		"style":     func() template.CSS { return template.CSS(style) },
		"styleHash": func() string { return base64.StdEncoding.EncodeToString(digest[:]) },
		"text":      format.Safe,
		"plural":    format.Plural,
		"spent":     format.Spent,
		"money":     format.Money,
		"join":      strings.Join,
		"took":      took,
		"at":        func(t time.Time) string { return "+" + took(t.Sub(p.Began)) },
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return page.Execute(w, p)
}

func took(d time.Duration) string {
	d = max(d, 0)
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return format.Took(d.Milliseconds()).String()
}
