// Package images embeds the Dockerfiles of this directory. It exists because go:embed cannot reach outside a
// package, and is no part of the Go API.
package images

import _ "embed"

// Agent puts the guest on top of a base image.
//
//go:embed Dockerfile.agent
var Agent []byte

// Toolbox is the base image where the host's own programs cannot be used.
//
//go:embed Dockerfile.toolbox
var Toolbox []byte
