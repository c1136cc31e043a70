package container

// These are for the tests in package container_test, which are outside this package because they use containertest.

const Attempts = attempts

var ErrClosed = errClosed

func (p *Pool) MaxSpares() int { return p.warm.size }
