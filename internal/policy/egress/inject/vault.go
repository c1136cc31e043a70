// Package inject lets commands use credentials that they never get. A command holds a placeholder. A Vault puts the
// value in its place in a request's headers, a Scrubber takes the value out of the reply, and an Authority issues the
// certificates with which the proxy can read both. Package egress decides which host gets which credential.
package inject

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// renewAfter is when a credential's command runs again, since many tokens last an hour.
	renewAfter = 50 * time.Minute
	// retryAfter is the same for a value that a server has rejected. It bounds how often a container can cause that.
	retryAfter = time.Minute
)

// Vault holds the credentials of a run. The zero value has none. It is safe for concurrent use.
type Vault struct {
	credentials []*credential
	now         func() time.Time
	// scrubber knows every value that a credential has had.
	scrubber atomic.Pointer[Scrubber]

	// mu guards writable, and the replacement of scrubber.
	mu       sync.Mutex
	writable []string
}

type credential struct {
	source      Source
	placeholder string

	mu       sync.Mutex
	value    string
	readAt   time.Time
	rejected bool
}

// Open reads the value of each source. Their names must differ. writable is as in Avoid.
func Open(ctx context.Context, sources []Source, writable ...string) (*Vault, error) {
	v := &Vault{now: time.Now, writable: writable}
	var problems []error
	for _, source := range sources {
		value, err := source.read(ctx, writable)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		c := &credential{source: source, placeholder: placeholderFor(source.Name, value), value: value, readAt: v.now()}
		v.credentials = append(v.credentials, c)
		v.scrubber.Store(v.Scrubber().with(value, c.placeholder))
	}
	return v, errors.Join(problems...)
}

// Avoid names a directory that containers can write. The command of a credential finds no program there.
func (v *Vault) Avoid(dir string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.writable = append(slices.Clip(v.writable), dir)
}

// Values returns the values as they are now, for a redactor.
func (v *Vault) Values() (values []string) {
	for _, c := range v.credentials {
		c.mu.Lock()
		values = append(values, c.value)
		c.mu.Unlock()
	}
	return values
}

// Placeholder returns what stands for a credential in containers, or "" if the vault lacks it.
func (v *Vault) Placeholder(name string) string {
	for _, c := range v.named([]string{name}) {
		return c.placeholder
	}
	return ""
}

// Scrubber returns the Scrubber for the replies to requests that have been through Inject.
func (v *Vault) Scrubber() *Scrubber {
	if s := v.scrubber.Load(); s != nil {
		return s
	}
	return new(Scrubber)
}

func (v *Vault) named(names []string) []*credential {
	return slices.DeleteFunc(slices.Clone(v.credentials), func(c *credential) bool {
		return !slices.Contains(names, c.source.Name)
	})
}

// Wanted returns those of the named credentials whose placeholder Inject would replace.
func (v *Vault) Wanted(header http.Header, names []string) (wanted []string) {
	for _, c := range v.named(names) {
		if replaceAll(header, c.placeholder, c.placeholder) {
			wanted = append(wanted, c.source.Name)
		}
	}
	return wanted
}

// Inject replaces the placeholders of the named credentials with their values.
func (v *Vault) Inject(ctx context.Context, header http.Header, names []string) {
	for _, c := range v.named(names) {
		replaceAll(header, c.placeholder, v.current(ctx, c))
	}
}

// Rejected notes that a server has answered 401 to the named credentials, which may have expired.
func (v *Vault) Rejected(names []string) {
	for _, c := range v.named(names) {
		c.mu.Lock()
		c.rejected = true
		c.mu.Unlock()
	}
}

// current runs the credential's command again if that is due. If it fails, the old value is the best there is.
func (v *Vault) current(ctx context.Context, c *credential) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The monotonic clock stops while a laptop sleeps, and a token's life does not.
	age := v.now().Round(0).Sub(c.readAt)
	if c.source.Value != "" || age < retryAfter || age < renewAfter && !c.rejected {
		return c.value
	}
	v.mu.Lock()
	writable := v.writable
	v.mu.Unlock()
	value, err := c.source.read(ctx, writable)
	c.readAt, c.rejected = v.now(), err != nil
	if err == nil && value != c.value {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.scrubber.Store(v.Scrubber().with(value, c.placeholder))
		c.value = value
	}
	return c.value
}

// replaceAll reports whether it has found old in a header, as it is or inside Basic authentication.
func replaceAll(header http.Header, old, value string) (found bool) {
	for name, lines := range header {
		for i, line := range lines {
			pair := basicPair(line)
			switch {
			case !strings.Contains(line, old) && !strings.Contains(pair, old), isPublished(name):
			case strings.Contains(line, old):
				lines[i], found = strings.ReplaceAll(line, old, value), true
			default:
				pair = strings.ReplaceAll(pair, old, value)
				lines[i], found = "Basic "+base64.StdEncoding.EncodeToString([]byte(pair)), true
			}
		}
	}
	return found
}

// basicPair returns the USER:PASSWORD of a header's value, or "".
func basicPair(line string) string {
	scheme, encoded, _ := strings.Cut(line, " ")
	if !strings.EqualFold(scheme, "Basic") {
		return ""
	}
	pair, err := base64.RawStdEncoding.DecodeString(strings.Trim(encoded, " ="))
	if err != nil {
		return ""
	}
	return string(pair)
}

// isPublished reports a header that authenticates nobody, and that servers log, store, show to others or send back.
// They may send it back cut short or in another case, which no Scrubber would find.
func isPublished(name string) bool {
	const (
		beginnings = "user-agent referer origin via forwarded range if- accept content- access-control- " +
			"slug sec-websocket-key x-forwarded-host x-forwarded-for x-forwarded-p x-real-ip " +
			"traceparent tracestate baggage x-b3- x-amz-meta- x-goog-meta- x-ms-meta-"
		endings = "request-id requestid correlation-id correlationid trace-id trace-context idempotency-key -version"
	)
	// Many servers take an underscore for a hyphen.
	name = strings.ToLower(strings.ReplaceAll(name, "_", "-"))
	has := func(test func(s, affix string) bool, affixes string) bool {
		return slices.ContainsFunc(strings.Fields(affixes), func(affix string) bool { return test(name, affix) })
	}
	return has(strings.HasPrefix, beginnings) || has(strings.HasSuffix, endings)
}
