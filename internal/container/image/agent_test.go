package image

import (
	"testing"

	"github.com/nestbox/nestbox/internal/container"
)

func TestUserReplacesTheImagesEntries(t *testing.T) {
	user := container.User{UID: 1000, GID: 100, Name: "me"}
	passwd := "root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\nme:x:7:7::/:/bin/sh"
	got := string(withUser(passwd, user))
	if want := "me:x:1000:100:me:/.nestbox/home:/bin/sh\nroot:x:0:0::/root:/bin/sh\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for group, want := range map[string]string{
		"users:x:100:\n": "users:x:100:\n", "root:x:0:\n": "me:x:100:\nroot:x:0:\n",
	} {
		if got := string(withGroup(group, user)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
