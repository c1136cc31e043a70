package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/nestbox/nestbox/internal/base/textfile"
)

// maxFileBytes is several times the size of SWE-bench's whole test split.
const maxFileBytes = 1 << 30

// instance leaves out the solution, the hints and the tests that grade it, so that no model can see them.
type instance struct {
	ID      string `json:"instance_id"`
	Problem string `json:"problem_statement"`
	// Data sets name an instance's image in one of these fields, if at all.
	Image       string `json:"image"`
	ImageName   string `json:"image_name"`
	DockerImage string `json:"docker_image"`
}

// image defaults to the one that SWE-bench publishes. Docker Hub takes no "__" in a name.
func (in instance) image() string {
	published := "swebench/sweb.eval.x86_64." + strings.ReplaceAll(strings.ToLower(in.ID), "__", "_1776_") + ":latest"
	return cmp.Or(in.Image, in.ImageName, in.DockerImage, published)
}

func readInstances(path string) ([]instance, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxFileBytes:
		return nil, errors.New("the file is larger than 1 GiB; split it")
	case bytes.HasPrefix(data, []byte("PAR1")):
		return nil, errors.New("this is a Parquet file; export it as JSON Lines, as docs/guides/swebench.md shows")
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	return parseInstances(text)
}

// parseInstances reads JSON Lines, or one JSON array.
func parseInstances(text string) ([]instance, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	array := strings.HasPrefix(strings.TrimSpace(text), "[")
	if array {
		_, _ = decoder.Token() // It is the bracket.
	}
	// An id names a directory, perhaps on a file system that ignores case.
	plain, seen := regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,199}$`), map[string]bool{}
	var all []instance
	for decoder.More() {
		var in instance
		err := decoder.Decode(&in)
		switch id := strings.ToLower(in.ID); {
		case err != nil:
			err = fmt.Errorf("%w; give JSON Lines, or a JSON array", err)
		case !plain.MatchString(id):
			err = fmt.Errorf(`its instance_id is %.40q; give one of letters, digits, "_", "." and "-"`, in.ID)
		case seen[id]:
			err = fmt.Errorf("%s comes twice; remove one", in.ID)
		case strings.TrimSpace(in.Problem) == "":
			err = fmt.Errorf("%s has no problem_statement", in.ID)
		default:
			seen[id], all = true, append(all, in)
		}
		if err != nil {
			return nil, fmt.Errorf("instance %d: %w", len(all)+1, err)
		}
	}
	switch rest := strings.TrimSpace(text[decoder.InputOffset():]); {
	case array && rest != "]", !array && rest != "":
		return nil, fmt.Errorf("the JSON is cut or malformed after instance %d", len(all))
	case len(all) == 0:
		return nil, errors.New("the file holds no instance")
	}
	return all, nil
}
