package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/nestbox/nestbox/internal/base/textfile"
	"github.com/nestbox/nestbox/internal/model"
)

// dotEnv is all that a .env may give. It is parsed here because godotenv stops at the first line meant for another
// program, quotes the file in its errors, and expands variables.
type dotEnv struct {
	path string
	// key is NESTBOX_API_KEY or the key of url, and keys are those that are good for their providers.
	// extra holds those of the extra presets.
	key, url, modelName value
	keys, extra         keyring
	// badURL is set if a line for the URL could not be read. The key is then for a server that is not known.
	badURL   bool
	warnings []string
}

func readDotEnv(dir string) dotEnv {
	path := filepath.Join(dir, ".env")
	// Python's virtual environments are often called .env.
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		return dotEnv{path: path}
	}
	var text string
	data, err := readWorkspaceFile(dir, ".env")
	if err == nil {
		text, err = textfile.DecodeLossy(data)
	}
	if err != nil {
		return dotEnv{path: path, warnings: []string{fmt.Sprintf("ignored %s: %v", path, err)}}
	}
	return parseDotEnv(path, textfile.Plain(text))
}

func parseDotEnv(path, text string) dotEnv {
	env := dotEnv{path: path}
	// In each list the first name that is set wins.
	urls := []string{"NESTBOX_BASE_URL", openAIURLVariable, "OPENAI_API_BASE"}
	models := []string{"NESTBOX_MODEL", "MODEL_NAME"}
	names := slices.Concat([]string{"NESTBOX_API_KEY"}, keyVariables(), urls, models)
	isOurs := func(name string) bool { return slices.Contains(names, name) }

	found := map[string]value{}
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		source := fmt.Sprintf("%s:%d", path, i+1)
		line := strings.TrimSpace(lines[i])
		if line == "" || line[0] == '#' {
			continue
		}
		head, rest, assigns := strings.Cut(line, "=")
		words := strings.Fields(strings.ToUpper(head))
		if len(words) == 2 && words[0] == "EXPORT" {
			words = words[1:]
		}
		rest = strings.TrimRight(rest, " \t")
		i += continuation(strings.TrimSpace(rest), lines[i+1:])

		name := strings.Join(words, " ")
		text, err := dotEnvValue(rest)
		switch mentioned := strings.FieldsFunc(name, notInName); {
		case isOurs(name) && assigns:
			if err == nil && text != "" && slices.Contains(urls, name) && webURL(text) == nil {
				err = errors.New("write a URL that starts with https:// or http://")
			}
		case slices.ContainsFunc(mentioned, isOurs):
			name, err = mentioned[slices.IndexFunc(mentioned, isOurs)], errors.New("write NAME=VALUE")
		case strings.HasPrefix(name, "NESTBOX_") && isName(name):
			err = errors.New("a .env gives only the key, the model and the base URL")
		default:
			continue
		}
		delete(found, name)
		if err != nil {
			env.badURL = env.badURL || slices.Contains(urls, name)
			if len(env.warnings) < maxWarnings {
				env.warnings = append(env.warnings, fmt.Sprintf("ignored %s: %.40s: %v", source, name, err))
			}
		} else if text != "" {
			found[name] = value{text: text, source: source, rank: rankDotEnv, file: path}
		}
	}
	first := func(names []string) value {
		for _, name := range names {
			if v, ok := found[name]; ok {
				return v
			}
		}
		return value{}
	}
	env.key, env.url, env.modelName = found["NESTBOX_API_KEY"], first(urls), first(models)
	lookup := func(name string) value { return found[name] }
	env.keys, env.extra = gatherKeys(model.Presets(), lookup), gatherKeys(model.ExtraPresets(), lookup)
	env.pairKey()
	return env
}

func startsQuoted(text string) bool { return text != "" && strings.ContainsRune("\"'`", rune(text[0])) }

// endsValue reports whether text may follow a closing quote.
func endsValue(text string) bool {
	text = strings.TrimLeft(text, " \t;")
	return text == "" || text[0] == '#'
}

// continuation counts the further lines of a quoted value, such as a certificate. A quote that is never closed
// takes none.
func continuation(text string, following []string) int {
	if !startsQuoted(text) || strings.Contains(text[1:], text[:1]) {
		return 0
	}
	for i, line := range following {
		_, after, closed := strings.Cut(strings.ReplaceAll(line, `\`+text[:1], ""), text[:1])
		if closed && endsValue(after) {
			return i + 1
		} else if closed {
			break
		}
	}
	return 0
}

// dotEnvValue reads what follows the =. A key, a URL or a model's name needs no escapes.
func dotEnvValue(raw string) (string, error) {
	text := strings.TrimSpace(raw)
	literal := strings.HasPrefix(text, "'")
	if startsQuoted(text) {
		inner, after, closed := strings.Cut(text[1:], text[:1])
		if !closed || !endsValue(after) {
			return "", errors.New("end the value with the quote that it starts with")
		}
		text = inner
	} else {
		text, _, _ = strings.Cut(strings.ReplaceAll(raw, "\t", " "), " #")
		text = strings.TrimSuffix(strings.TrimSpace(text), ";")
	}
	switch text = strings.TrimSpace(text); {
	case !literal && strings.Contains(text, "$"):
		return "", errors.New("variables are not expanded; write the value itself, in single quotes if it has a $")
	case strings.ContainsAny(text, curlyQuotes):
		return "", errors.New(`it has curly quotes; write straight ones (")`)
	case strings.ContainsAny(text, "\uFFFD"):
		return "", errors.New("it is not UTF-8 or UTF-16 text; save the file as UTF-8")
	case strings.ContainsAny(text, "\"'`"),
		strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }):
		return "", errors.New("it has a stray quote or a control character")
	}
	return text, nil
}
