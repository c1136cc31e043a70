package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestParseInstances(t *testing.T) {
	const (
		a = `{"instance_id": "Maker__lib-1", "problem_statement": "p", "patch": "x", "version": 1.5}`
		b = `{"instance_id": "b", "problem_statement": "p", "image_name": "own:1"}`
	)
	for text, want := range map[string]string{
		a + "\n\n" + b:               "swebench/sweb.eval.x86_64.maker_1776_lib-1:latest own:1",
		" [" + b + ",\n" + a + "]\n": "own:1 swebench/",
		"[" + a + "," + b:            "instance",
		"[" + a + "]" + b:            "malformed after instance 1",
		a + "\n" + b[:30]:            "instance 2: unexpected EOF",
		a + a:                        "comes twice",
		"\n":                         "no instance",
		"id,problem":                 "give JSON Lines",
		`{"instance_id": "a"}`:       "no problem_statement",
		`{"instance_id": "../a"}`:    `its instance_id is "../a"`,
	} {
		instances, err := parseInstances(text)
		got := fmt.Sprint(err)
		for _, in := range instances {
			got += " " + in.image()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

func TestOnlyWhatTheActivationChangesIsPassedOn(t *testing.T) {
	got := activated("HOME=/root\x00PATH=/bin\x00\x00HOME=/root\x00PATH=/conda:/bin\x00_=env\x00A=b\nc\x00")
	if want := []string{"PATH=/conda:/bin", "A=b\nc"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
