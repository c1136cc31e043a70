package openai

import (
	"testing"

	"github.com/nestbox/nestbox/internal/model/history"
)

func TestPartialObjectAgreesWithTheDecoder(t *testing.T) {
	for _, text := range []string{` {"a":{"b":["}","\"}","\\"]},"é":{}} {}`, `{"a"}`, `}{}`, `x{}`, `"{"{}`, `[{}]`} {
		var object partialObject
		for _, c := range text {
			object.write(string(c))
			if object.complete() != history.IsObject(object.String()) {
				t.Errorf("%q: complete is %v", object.String(), object.complete())
			}
		}
	}
}
