package verify

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/nestbox/nestbox/internal/run/schema"
)

// ReadSchema returns the JSON Schema in a file, as the text for Check.Schema.
func ReadSchema(path string) (string, error) {
	if strings.HasPrefix(path, "{") {
		return "", errors.New("give the name of a file that holds the schema, not the schema itself")
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, schema.MaxSize+1))
	if err != nil {
		return "", err
	}
	compiled, err := schema.Compile(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return compiled.String(), nil
}
