package model

import (
	"net/http"

	"github.com/nestbox/nestbox/agent"
)

// A Dialect translates between nestbox and a provider's API. It does no I/O, and must be safe for concurrent use.
// It is given the Config with each request, since the model and the reply limit can differ from one to the next.
type Dialect interface {
	// Encode prepares a request for a streamed reply of at most config.MaxTokens.
	Encode(config Config, req agent.Request) (Exchange, error)
	// Forward prepares a request that another program wrote. Its Decoder only meters: an event that nestbox could
	// not act on, such as an error, may still mean something to that program, and so must not fail.
	Forward(config Config, r Relayed) (Exchange, error)
}

// An Exchange is one POST request, and the means to read the answer to it.
type Exchange struct {
	// Path is appended to BaseURL, which is by default that of the Config, and must be on the same host.
	BaseURL, Path string
	// Header carries the API key in the form that the API wants. The Client adds Content-Type.
	Header http.Header
	// Body is JSON.
	Body []byte
	// MaxTokens is the reply limit that Body sets, or 0.
	MaxTokens int
	// CacheKey names the prefix that Body asks the provider to cache, or is "". Of requests with the same one, the
	// Client lets the first go ahead.
	CacheKey string
	// NewDecoder returns a decoder that passes the answer's text to onText as it arrives. onText may be nil.
	NewDecoder func(onText func(delta string)) Decoder
	// Adapt learns from the failure of this request, and reports whether the next one will be encoded differently.
	// If so, the Client sends that at once and does not count it as a retry.
	Adapt func(failure *Error) bool

	// onHeader and onPing, if set, get the parts of an answer that only the author of a relayed request has a use for.
	onHeader func(http.Header)
	onPing   func(Event)
}

// An Event is the data of one server-sent event. An event named "error" arrives as {"error": DATA}.
type Event struct {
	Data []byte
	// Name is what the stream calls the event, if anything.
	Name string
	// Whole is set when Data is the entire body of a reply that was not streamed.
	Whole bool
}

// IsPing reports an event that only keeps the connection alive. No Decoder gets one.
func (e Event) IsPing() bool { return e.Name == "ping" }

// Sent returns Data as the server sent it.
func (e Event) Sent() []byte {
	if e.Name == "error" {
		return e.Data[len(`{"error":`) : len(e.Data)-len("}")]
	}
	return e.Data
}

// A Decoder builds one reply from its events.
type Decoder interface {
	// Add reads the next event, and reports whether it is the reply's last.
	Add(event Event) (last bool, err error)
	// End returns nil if the events so far make a reply that can be acted on. brokeOff is nil after the last event,
	// a whole body or a "[DONE]" marker. Otherwise it matches ErrBrokeOff, and is what End returns for half a reply.
	End(brokeOff error) error
	// Progress may be called at any time, also after an error.
	Progress() Progress
	// Message is called at most once, when no more events follow. cut is as in agent.Reply.
	Message() (message agent.Message, cut bool)
}

// Progress is how much of a reply a Decoder has read. The Client uses it to bound the reply and to meter it.
type Progress struct {
	// Begun is set once the model has started on its reply, after which the request is not free.
	Begun bool
	// Written counts the bytes that the model wrote, and Opaque the other bytes that the decoder keeps.
	Written, Opaque int
	Calls           int
	// Usage holds only what the server has reported. The Client estimates the rest.
	Usage agent.Usage
	// HourWrites counts those of the Usage's cache writes that are kept for an hour, and so cost more.
	HourWrites int
}
