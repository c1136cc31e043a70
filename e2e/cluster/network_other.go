//go:build !linux

package cluster

import (
	"errors"
	"io"
)

func inNetwork[S io.Closer](string, func() (S, error)) (socket S, err error) {
	return socket, errors.New("the test cluster needs Linux")
}
