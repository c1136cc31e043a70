package config

const (
	keyTimeout    = "sandbox.timeout"
	keyMaxTimeout = "sandbox.max_timeout"
)

// capAtTimeout makes a timeout that was set the ceiling for what a call can ask for too, unless max_timeout comes from
// a source that ranks as high. It is called before the workspace's file is read, so that the file is held to that
// ceiling, and again afterwards.
func (c *Config) capAtTimeout() {
	timeout, ceiling := best(c.values[keyTimeout]...), best(c.values[keyMaxTimeout]...)
	if timeout.rank > ceiling.rank && (timeout.rank != rankWorkspace || lower(c.Timeout, c.MaxTimeout)) {
		c.MaxTimeout, c.values[keyMaxTimeout] = c.Timeout, []value{timeout}
	}
}
