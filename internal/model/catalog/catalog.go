// Package catalog is the built-in table of providers and models: prices, context windows, reply limits and
// abilities. The data is from Catwalk, under the licence in this directory. It is embedded as text and read only
// when asked for, so a program's start pays nothing for it. `go generate ./internal/model/catalog` renews it.
package catalog

//go:generate go run ./update

import (
	_ "embed"
	"iter"
	"regexp"
	"strconv"
	"strings"
)

var (
	//go:embed source.tsv
	source string
	//go:embed providers.tsv
	providers string
	//go:embed models.tsv
	models string
)

// Price is what a million tokens cost. CachedInput is for reading the cache. A CacheWrite of 0 was not given.
type Price struct{ Input, CachedInput, Output, CacheWrite float64 }

// ForLongPrompt returns what OpenAI and Google charge for the whole of a request with a long prompt.
func (p Price) ForLongPrompt() Price {
	return Price{
		Input: 2 * p.Input, CachedInput: 2 * p.CachedInput, CacheWrite: 2 * p.CacheWrite, Output: 1.5 * p.Output,
	}
}

// Model is what the table says of a model. In the zero value nothing is known, so false does not mean no.
type Model struct {
	Known bool
	// Price is in US dollars, or nil if the table has none.
	Price *Price
	// LongPrompt, if not 0, is the size in tokens above which a request costs Price.ForLongPrompt.
	LongPrompt int
	// Window and ReplyLimit are in tokens. The model may take a higher reply limit.
	Window, ReplyLimit int
	Vision, Reasons    bool
	// Efforts are the levels of reasoning that it takes, lowest first. A model may reason and have none.
	Efforts       []string
	DefaultEffort string
}

// Provider is a service in the table.
type Provider struct {
	// BaseURL is empty if the table has none.
	Name, BaseURL, KeyVariable string
}

// Date returns the day on which the table's source was published, as YYYY-MM-DD.
func Date() string {
	for row := range rows(source, "") {
		return row[2]
	}
	return ""
}

// Providers returns them all.
func Providers() []Provider {
	var all []Provider
	for row := range rows(providers, "") {
		all = append(all, Provider{Name: row[0], BaseURL: row[1], KeyVariable: row[2]})
	}
	return all
}

// Suggested returns a model of that provider to start with, or "".
func Suggested(provider string) string {
	for row := range rows(providers, provider+"\t") {
		return row[3]
	}
	return ""
}

// Lookup returns a provider's model, or the zero value. If no name matches exactly, then case, a date at the end
// and a router's variant such as ":nitro" are ignored.
func Lookup(provider, name string) Model {
	date := regexp.MustCompile(`-(20\d\d-?\d\d-?\d\d|latest)$`)
	undated := func(name string) string { return date.ReplaceAllString(strings.ToLower(name), "") }
	// Gemini lists its models as models/NAME.
	name = strings.TrimPrefix(name, "models/")
	base, _, _ := strings.Cut(name, ":")
	base = undated(base)
	var near Model
	for row := range rows(models, provider+"\t") {
		if row[1] == name {
			return modelOf(row)
		}
		if !near.Known && undated(row[1]) == base {
			near = modelOf(row)
		}
	}
	return near
}

// modelOf reads the columns that the first line of models.tsv names.
func modelOf(row []string) Model {
	number := func(column int) float64 {
		n, _ := strconv.ParseFloat(row[column], 64)
		return n
	}
	m := Model{
		Known: true, Window: int(number(6)), ReplyLimit: int(number(7)), Vision: row[8] == "true",
		Reasons: row[9] == "true", DefaultEffort: row[11],
	}
	if row[2] != "" {
		m.Price = &Price{Input: number(2), Output: number(3), CachedInput: number(4), CacheWrite: number(5)}
	}
	// Catwalk lacks these tiers, which are from the makers' price lists.
	switch provider, name := row[0], row[1]; {
	case (provider == "openai" || provider == "azure") && m.Reasons && m.Window > 1_000_000:
		m.LongPrompt = 272_000
	case provider == "gemini" && strings.Contains(name, "-pro"):
		m.LongPrompt = 200_000
	}
	if row[10] != "" {
		m.Efforts = strings.Split(row[10], ",")
	}
	return m
}

// rows yields the cells of each line after the heading that starts with prefix.
func rows(table, prefix string) iter.Seq[[]string] {
	_, table, _ = strings.Cut(table, "\n")
	return func(yield func([]string) bool) {
		for line := range strings.Lines(table) {
			if strings.HasPrefix(line, prefix) && !yield(strings.Split(strings.TrimRight(line, "\r\n"), "\t")) {
				return
			}
		}
	}
}
