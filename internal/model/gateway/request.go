package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/nestbox/nestbox/internal/model"
)

// maxBody is the most that Anthropic takes.
const maxBody = 32 << 20

// readRequest returns the fields of a request that may be sent, or the status and the reason for refusing it.
func (g *Gateway) readRequest(
	w http.ResponseWriter, r *http.Request, api model.API,
) (_ map[string]json.RawMessage, status int, _ error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, http.StatusRequestEntityTooLarge,
			fmt.Errorf("the body is over %d MiB; send less at once", maxBody>>20)
	}
	var compact bytes.Buffer
	if err != nil || json.Compact(&compact, body) != nil {
		return nil, http.StatusBadRequest, errors.New("the body is not valid JSON; send one object, uncompressed")
	}
	fields, err := sanitise(g.redactor.JSON(compact.Bytes()), api, g.allowed)
	return fields, http.StatusBadRequest, err
}

// sanitise returns the fields of valid JSON that may be sent. allowed is as in Options.
func sanitise(body []byte, api model.API, allowed []string) (map[string]json.RawMessage, error) {
	// Programs add their own fields to OpenAI's messages, which some servers would refuse.
	known, at := chatFields, place{allowed: allowed, unknown: omit}
	switch api {
	case model.ChatAPI:
	case model.ResponsesAPI:
		known = responsesFields
	case model.MessagesAPI:
		known, at.unknown = messagesFields, pairedWithBeta
	}
	given, err := readObject(at, body)
	if err != nil {
		return nil, err
	}
	err = given.check(at, known(), newField)
	if api == model.ResponsesAPI {
		given.values["store"] = json.RawMessage("false")
	}
	return given.values, err
}
