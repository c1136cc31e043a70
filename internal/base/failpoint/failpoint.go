// Package failpoint lets a test stop or fail a piece of work at any of its writes. The hook travels in the context, so
// the layers in between need not know of it.
package failpoint

import "context"

type key struct{}

// With returns a context under which hook is called before each write. Its error fails that write.
func With(ctx context.Context, hook func() error) context.Context {
	return context.WithValue(ctx, key{}, hook)
}

// Check comes before a write. Outside tests it returns nil.
func Check(ctx context.Context) error {
	if hook, _ := ctx.Value(key{}).(func() error); hook != nil {
		return hook()
	}
	return nil
}

// Write calls write unless Check fails.
func Write(ctx context.Context, write func() error) error {
	if err := Check(ctx); err != nil {
		return err
	}
	return write()
}
