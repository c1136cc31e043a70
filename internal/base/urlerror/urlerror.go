// Package urlerror shortens the errors of net/http and net/url for a message that names the address itself.
package urlerror

import (
	"errors"
	"net/url"
)

// Cause drops the method and the URL that come before an error's cause.
func Cause(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
