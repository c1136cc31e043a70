package openai

import (
	"encoding/json"
	"maps"

	"github.com/nestbox/nestbox/internal/model"
)

// Forward implements model.Dialect. It sets the model's name, and asks for the usage of a stream.
func (d *dialect) Forward(config model.Config, r model.Relayed) (model.Exchange, error) {
	s := newSettings(config, d.quirksOf(config.Model))
	s.responses, s.limit, s.limitName, s.temperature, s.effort = r.API == model.ResponsesAPI, 0, "", nil, ""

	r.Fields = maps.Clone(r.Fields)
	fields := r.Fields
	delete(fields, "stream_options")
	asksForUsage := string(fields["stream"]) == "true" && !s.responses && !s.noStreamOptions
	if asksForUsage {
		fields["stream_options"] = json.RawMessage(`{"include_usage":true}`)
	}
	manyChoices := fields["n"] != nil && string(fields["n"]) != "1"
	body, err := r.Body(s.model)
	return model.Exchange{
		Path: s.path(), Header: authorization(config.APIKey), Body: body,
		NewDecoder: func(func(string)) model.Decoder {
			reply := &assembly{settings: s}
			return &meter{Decoder: s.decoder(reply), reply: reply, manyChoices: manyChoices}
		},
		// Only the field that was added here may be changed. The rest is the author's to mend.
		Adapt: func(failure *model.Error) bool {
			return asksForUsage && failure.Mentions("stream_options", "include_usage") &&
				d.learn(s, failure) && d.quirksOf(s.model).noStreamOptions
		},
	}, err
}

// meter decodes the reply to a forwarded request in order to count it. What it cannot decode is counted by its size.
type meter struct {
	model.Decoder
	reply       *assembly
	manyChoices bool
	// failed is set after an event that was an error or unreadable, with which a server may end its stream.
	failed bool
}

func (m *meter) Add(event model.Event) (last bool, err error) {
	before := m.reply.size
	last, err = m.Decoder.Add(event)
	switch {
	case err != nil:
		m.failed, m.reply.size = true, max(m.reply.size, before+len(event.Data))
	case event.Whole && m.manyChoices:
		// The decoder has read only the first choice.
		m.reply.size = len(event.Data)
	}
	return last, nil
}

func (m *meter) End(brokeOff error) error {
	if m.failed || m.reply.finish != "" {
		return nil
	}
	return brokeOff
}
