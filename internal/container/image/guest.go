package image

import (
	"fmt"

	"github.com/nestbox/nestbox/images"
	"github.com/nestbox/nestbox/internal/container/image/hostroot"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// GuestRecipe returns the recipe that puts the guest on the image with the id base, and changes nothing else of it.
func GuestRecipe(base string, guest Binary) Recipe {
	return Recipe{
		Name: "agent", Dockerfile: images.Agent, Offline: true, Guest: guest, Args: map[string]string{"BASE": base},
		key: fmt.Sprintf("guest alone %q %q %q", base, guest.ID, images.Agent),
		files: func() ([]hostroot.File, error) {
			return []hostroot.File{
				{Name: "root", Mode: dirMode},
				{Name: "root/tmp", Mode: tempDirMode},
				{Name: "root" + protocol.Root, Mode: dirMode},
				{Name: "root" + protocol.ShellOptional, Mode: 0o644},
				{Name: "home", Mode: dirMode},
				{Name: "home/home", Mode: dirMode},
			}, nil
		},
	}
}
