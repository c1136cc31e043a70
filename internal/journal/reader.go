package journal

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"reflect"

	"github.com/nestbox/nestbox/internal/base/textfile"
)

// Decode reads one line. An event of a type that this build does not know comes back as a bare *Header.
func Decode(line []byte) (Event, error) {
	var header Header
	if err := json.Unmarshal(line, &header); err != nil {
		return nil, err
	}
	if header.V > Version {
		return nil, newerVersionError(header.V)
	}
	if header.V < 1 || header.Type == "" {
		return nil, errors.New("it is not an event of a nestbox journal")
	}
	prototype, known := prototypes[header.Type]
	if !known {
		return &header, nil
	}
	event, _ := reflect.TypeAssert[Event](reflect.New(reflect.TypeOf(prototype).Elem()))
	return event, json.Unmarshal(line, event)
}

func newerVersionError(version int) error {
	return fmt.Errorf("the journal has version %d, and this nestbox reads up to %d; upgrade nestbox", version, Version)
}

// Events yields a journal's events, and stops after the first error. It leaves out a last line that a crash tore.
func Events(r io.Reader) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		lines := bufio.NewReader(r)
		for number := 1; ; number++ {
			line, err := textfile.ReadLine(lines, textfile.MaxRecord)
			if errors.Is(err, io.EOF) && !json.Valid(line) {
				return
			}
			var event Event
			if err == nil || errors.Is(err, io.EOF) {
				event, err = Decode(line)
			}
			if err != nil {
				yield(nil, fmt.Errorf("line %d: %w", number, err))
				return
			}
			if !yield(event, nil) {
				return
			}
		}
	}
}
