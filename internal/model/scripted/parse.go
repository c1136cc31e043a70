package scripted

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Parse reads a script in this format, one directive a line. Indentation, blank lines and lines that start
// with # are ignored.
//
//	task GLOB         starts the replies to the tasks that match; * stands for any text, line breaks included
//	$ COMMAND         a reply with one bash call
//	call NAME ARGS    a reply with one call to any tool, its arguments exactly as written
//	+ COMMAND         a further bash call in the reply above
//	= TEXT            the answer
//	status CODE TEXT  an HTTP error
//	refuse TEXT       a refusal
//	> MORE            a further line of the command, arguments or text above
//	delay DURATION    holds back the next reply
//	tokens COUNT      sets the usage of the next reply
//	think TEXT        sets the thinking of the next reply
//	cut               ends the next reply at the limit on its length
//	repeat            gives the reply above for ever
//
// The first GLOB that matches the whole task wins, and a task that matches none gets HTTP 400. When the replies
// run out the answer is {last}.
//
// After a cut answer the task is agent.CutNotice.
//
// A command may hold {task}. An answer may hold {task}, {system}, {messages} (how many were sent), and the
// results since the task: {last}, {1}, {2} and so on, or {all} with each on lines of its own. Other braces stay.
func Parse(text string) (func(Conversation) Turn, error) {
	var p parser
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSuffix(strings.TrimLeft(line, " \t"), "\r")
		if line == "" || line[0] == '#' {
			continue
		}
		directive, rest, _ := strings.Cut(line, " ")
		if err := p.line(directive, rest); err != nil {
			return nil, fmt.Errorf("script line %d: %q: %w", i+1, line, err)
		}
	}
	if len(p.rules) == 0 {
		return nil, errors.New(`the script has no "task" line`)
	}
	if err := p.checkNothingPending(); err != nil {
		return nil, fmt.Errorf("end of script: %w", err)
	}
	return p.rules.reply, nil
}

type parser struct {
	rules rules
	// next collects the settings of the coming reply.
	next step
	// open is the text that a ">" line continues.
	open *string
}

func (p *parser) line(directive, rest string) error {
	if directive == ">" {
		if p.open == nil {
			return errors.New("there is nothing to continue")
		}
		*p.open += "\n" + rest
		return nil
	}
	p.open = nil
	if directive == "task" {
		p.rules = append(p.rules, &rule{glob: strings.TrimSpace(rest)})
		return p.checkNothingPending()
	}
	if len(p.rules) == 0 {
		return errors.New(`a script starts with a "task" line`)
	}
	r := p.rules[len(p.rules)-1]
	if last := r.last(); directive != "repeat" && (r.repeat || last != nil && len(last.calls) == 0) {
		return errors.New(`this is never reached: only "task" can follow an answer, a status or repeat`)
	}
	return p.directive(r, directive, rest)
}

func (p *parser) directive(r *rule, directive, rest string) error {
	var err error
	switch directive {
	case "$":
		p.addCall(p.addStep(r), &call{text: rest})
	case "call":
		name, arguments, _ := strings.Cut(rest, " ")
		if name == "" {
			return errors.New("the tool's name is missing")
		}
		p.addCall(p.addStep(r), &call{tool: name, text: arguments})
	case "+":
		if r.last() == nil {
			return errors.New("there is no reply to add to")
		}
		p.addCall(r.last(), &call{text: rest})
	case "=":
		p.addText(r, rest)
	case "status":
		code, message, _ := strings.Cut(rest, " ")
		if p.next.status, err = strconv.Atoi(code); err != nil || p.next.status < 400 || p.next.status > 599 {
			return errors.New("want a code from 400 to 599")
		}
		p.addText(r, message)
	case "refuse":
		p.next.refusal = true
		p.addText(r, rest)
	case "think":
		p.next.thinking = rest
	case "cut":
		p.next.cut = true
	case "delay":
		if p.next.delay, err = time.ParseDuration(strings.TrimSpace(rest)); err != nil || p.next.delay < 0 {
			return errors.New("want a duration such as 200ms")
		}
	case "tokens":
		if p.next.tokens, err = strconv.Atoi(strings.TrimSpace(rest)); err != nil || p.next.tokens <= 0 {
			return errors.New("want a positive number")
		}
	case "repeat":
		if r.last() == nil {
			return errors.New("there is no reply to repeat")
		}
		r.repeat = true
	default:
		return errors.New("unknown directive: want task, $, call, +, =, status, refuse, >, delay, tokens, think, cut " +
			"or repeat")
	}
	return nil
}

func (p *parser) addStep(r *rule) *step {
	added := p.next
	p.next = step{}
	r.steps = append(r.steps, &added)
	return &added
}

func (p *parser) addText(r *rule, text string) {
	added := p.addStep(r)
	added.text = text
	p.open = &added.text
}

func (p *parser) addCall(s *step, c *call) {
	s.calls = append(s.calls, c)
	p.open = &c.text
}

func (p *parser) checkNothingPending() error {
	if p.next.delay != 0 || p.next.tokens != 0 || p.next.thinking != "" || p.next.cut {
		return errors.New(`no reply follows the "delay", "tokens", "think" or "cut" above`)
	}
	return nil
}
