package guestcmd

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/nestbox/nestbox/internal/run/picture"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

const viewImageUsage = `usage: view_image FILE...

Shows you PNG, JPEG, GIF or WebP pictures, after the output of this command. The FILE - is stdin.
A large picture is scaled down, so crop it first to see small details.
`

// ViewImage is the `view_image` command. It returns the exit code.
func ViewImage(args []string, stdin io.Reader, stdout, stderr io.Writer) (code int) {
	switch {
	case len(args) == 0:
		_, _ = io.WriteString(stderr, viewImageUsage)
		return 2
	case args[0] == "--help" || args[0] == "-h":
		_, _ = io.WriteString(stdout, viewImageUsage)
		return 0
	}
	for _, name := range args {
		small, err := shrinkFile(name, stdin)
		if err == nil {
			if answer := rpc.CallHost(rpc.Picture{PNG: small.PNG}); answer.Code != 0 {
				err = errors.New(answer.Error)
			}
		}
		if err != nil {
			_, _ = fmt.Fprintf(stderr, "view_image: %s: %v\n", name, err)
			code = 1
			continue
		}
		scaled := ""
		if small.Size != small.FullSize {
			scaled = fmt.Sprintf(", scaled down to %dx%d", small.Size.X, small.Size.Y)
		}
		_, _ = fmt.Fprintf(stdout, "%s: a picture of %dx%d pixels%s\n",
			name, small.FullSize.X, small.FullSize.Y, scaled)
	}
	return code
}

func shrinkFile(name string, stdin io.Reader) (picture.Small, error) {
	if name == "-" {
		return picture.Shrink(stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return picture.Small{}, errors.Unwrap(err)
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		return picture.Small{}, errors.New("it is empty, or masked")
	}
	return picture.Shrink(file)
}
