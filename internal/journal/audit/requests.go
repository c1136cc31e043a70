package audit

import "github.com/nestbox/nestbox/internal/journal"

// maxRequests bounds the requests in one Record. The journal has the rest.
const maxRequests = 100

// Request is an HTTP request of a command that used a credential, or that was refused.
type Request struct {
	Method     string `json:"method"`
	Host       string `json:"host"`
	Port       int    `json:"port"`
	Path       string `json:"path"`
	Credential string `json:"credential,omitempty"`
	Allowed    bool   `json:"allowed"`
}

func (r *Record) addRequest(e *journal.Network) {
	switch {
	case e.Method == "" || e.Allowed && e.Credential == "":
	case len(r.Requests) == maxRequests:
		r.MoreRequests++
	default:
		r.Requests = append(r.Requests, Request{e.Method, e.Host, e.Port, e.Path, e.Credential, e.Allowed})
	}
}

// madeBy reports whether a running command has made a request. An agent runs one at a time, beside its services.
func madeBy(command *journal.CommandStart, e *journal.Network) bool {
	return command.Agent == e.Agent && command.Service == e.Service
}
