package dirwatch

// queue is absent here: kqueue needs a descriptor for every file, and FSEvents needs cgo.
type queue struct{}

func openQueue() *queue                          { return nil }
func (*queue) add(string) ID                     { return 0 }
func (*queue) drain(func(event)) (complete bool) { return false }
func (*queue) close()                            {}
