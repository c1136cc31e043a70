package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nestbox/nestbox/internal/base/suggest"
	"github.com/nestbox/nestbox/internal/model"
)

const keyPrices = "llm.prices"

// parseAmount reads money, with or without a $.
func parseAmount(text string) (float64, error) {
	text = strings.TrimSpace(strings.Trim(strings.TrimSpace(text), "$"))
	if strings.Contains(text, ",") {
		return 0, errors.New("write an amount with a decimal point and no comma, such as 1.50")
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !(n >= 0 && n <= 1e9) {
		return 0, errors.New("write an amount such as 1.50")
	}
	return n, nil
}

// parseMaxCost refuses 0, which may mean no limit or no spending, and is what a shell leaves of "$1.00".
func parseMaxCost(text string) (float64, error) {
	if isOff(text) {
		return Off, nil
	}
	n, err := parseAmount(text)
	if err != nil {
		return 0, fmt.Errorf("%w, or off", err)
	} else if n == 0 {
		return 0, errors.New("write an amount above 0, or off")
	}
	return n, nil
}

// setPrice reads MODEL=INPUT/OUTPUT[/CACHED[/WRITTEN]]. A later price of a model replaces an earlier one.
func setPrice(c *Config, text string) error {
	i := strings.LastIndex(text, "=")
	modelName, parts := strings.TrimSpace(text[:max(i, 0)]), strings.Split(text[i+1:], "/")
	if modelName == "" || len(parts) < 2 || len(parts) > 4 {
		return errors.New("write MODEL=INPUT/OUTPUT[/CACHED[/WRITTEN]], the prices of a million tokens, " +
			"such as my-model=1.25/10")
	}
	var price model.Price
	for i, amount := range []*float64{&price.Input, &price.Output, &price.CachedInput, &price.CacheWrite}[:len(parts)] {
		var err error
		if *amount, err = parseAmount(parts[i]); err != nil {
			return err
		}
	}
	if len(parts) == 2 {
		price.CachedInput = price.Input
	}
	prices := map[string]model.Price{}
	maps.Copy(prices, c.Prices)
	prices[modelName], c.Prices = price, prices
	return nil
}

// readPrices turns each model's entry into the text that --price takes.
func (p *fileParser) readPrices(node *yaml.Node) {
	for modelName, entry := range p.pairs(node, keyPrices) {
		what := fmt.Sprintf("the price of %.80q", modelName.Value)
		if strings.ContainsAny(modelName.Value, curlyQuotes) {
			p.problem(modelName, what+` has curly quotes; write straight ones (")`)
		} else if text, ok := p.readPrice(what, modelName, entry); ok {
			p.values[keyPrices] = append(p.values[keyPrices],
				value{text: modelName.Value + "=" + text, source: p.position(modelName), rank: rankFile, file: p.path})
		}
	}
}

func (p *fileParser) readPrice(what string, modelName, entry *yaml.Node) (text string, ok bool) {
	names := []string{"input", "output", "cached_input", "cache_write"}
	// The length bounds the work that aliases of one entry can make.
	if entry.Kind != yaml.MappingNode || len(entry.Content) > 4*len(names) {
		p.problem(modelName, what+
			" must have the form {input: 1.25, output: 10}, with or without cached_input and cache_write")
		return "", false
	}
	amounts, before := make([]string, len(names)), len(p.problems)
	for key, node := range p.pairs(entry, what) {
		i := slices.Index(names, key.Value)
		amount, err := parseAmount(node.Value[:min(len(node.Value), 64)])
		switch near := suggest.Closest(key.Value[:min(len(key.Value), 64)], names); {
		case i < 0 && key.Tag == "!!int":
			p.problem(key, what+": write an amount with a decimal point and no comma, such as 1.50")
		case i < 0 && near != "":
			p.problem(key, fmt.Sprintf("unknown key %s in %s; did you mean %s?", keyName(key), what, near))
		case i < 0:
			p.problem(key, fmt.Sprintf("unknown key %s in %s; there are %s",
				keyName(key), what, strings.Join(names, ", ")))
		case isNull(node):
		case err != nil:
			p.problem(node, fmt.Sprintf("%s: %s %.40q: %v", what, key.Value, node.Value, err))
		default:
			amounts[i] = strconv.FormatFloat(amount, 'f', -1, 64)
		}
	}
	if len(p.problems) == before && (amounts[0] == "" || amounts[1] == "") {
		p.problem(modelName, what+" needs both input and output")
	}
	if amounts[3] != "" {
		amounts[2] = cmp.Or(amounts[2], amounts[0])
	}
	return strings.TrimRight(strings.Join(amounts, "/"), "/"), len(p.problems) == before
}
