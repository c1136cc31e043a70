package service

import (
	"fmt"
	"strings"
	"testing"
)

func TestLogKeepsItsEnd(t *testing.T) {
	var log Log
	var all strings.Builder
	for i := range 30_000 {
		_, _ = fmt.Fprintln(&log, i)
		fmt.Fprintln(&all, i)
	}
	dropped := all.Len() - logSize
	want := fmt.Sprintf("[%d earlier bytes dropped]\n%s", dropped, all.String()[dropped:])
	if log.String() != want || len(log.tail) > 2*logSize {
		t.Errorf("the log holds %d bytes, and starts with %.60q", len(log.tail), log.String())
	}
}
