package anthropic

import (
	"maps"
	"net/url"

	"github.com/nestbox/nestbox/internal/model"
)

// Forward implements model.Dialect. It sets the model's name and the key.
func (d *dialect) Forward(config model.Config, r model.Relayed) (model.Exchange, error) {
	if r.API != model.MessagesAPI {
		exchange, err := d.compatible.Forward(config, r)
		exchange.Path = versionPath(config.BaseURL) + exchange.Path
		return exchange, err
	}
	base := messagesBaseURL(config)
	exchange := model.Exchange{
		BaseURL: base, Path: versionPath(base) + messagesPath, Header: header(config),
		NewDecoder: func(func(string)) model.Decoder { return &meter{counts: r.Count} },
		Adapt:      func(*model.Error) bool { return false },
	}
	if r.Count {
		exchange.Path += "/count_tokens"
	}
	if r.Beta {
		exchange.Path += "?beta=true"
	}
	if string(r.Fields["stream"]) != "true" {
		exchange.Header.Set("Accept", "application/json")
	}
	if config.APIKey != "" && !Chosen(config) {
		// The key is known to work in this form, with the server's other API.
		exchange.Header.Set("Authorization", "Bearer "+config.APIKey)
	}
	maps.Copy(exchange.Header, r.Header)
	var err error
	exchange.Body, err = r.Body(config.Model)
	return exchange, err
}

// messagesBaseURL returns where a provider that is usually called in OpenAI's API serves this one, on the same host.
func messagesBaseURL(config model.Config) string {
	at, _ := model.PresetByURL(config.BaseURL)
	path := map[string]string{
		model.DeepSeek: "/anthropic", model.Zhipu: "/api/anthropic", model.ZhipuCoding: "/api/anthropic",
	}[at.Name]
	base, err := url.Parse(config.BaseURL)
	if path == "" || err != nil || Chosen(config) {
		return config.BaseURL
	}
	base.Path = path
	return base.String()
}

// meter decodes the reply to a forwarded request in order to count it. What it cannot decode is counted by its size.
type meter struct {
	decoder
	// counts is set if the reply is a count of tokens, and no message.
	counts bool
	// failed is set after an event that was an error or unreadable, with which a server may end its stream.
	failed bool
}

func (m *meter) Add(event model.Event) (last bool, err error) {
	if m.counts {
		return true, nil
	}
	if last, err = m.decoder.Add(event); err != nil {
		m.failed = true
		m.progress.Written += len(event.Data)
	}
	return last, nil
}

func (m *meter) End(brokeOff error) error {
	if m.failed || m.stop.Reason != "" {
		return nil
	}
	return brokeOff
}
