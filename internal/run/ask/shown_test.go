package ask

import "testing"

func TestSystemFilesAreTheContainersUnlessShown(t *testing.T) {
	for script, want := range map[string]string{
		"head /etc/passwd": "/etc/passwd", "grep -c bash /etc/passwd": "/etc/passwd", "uname -n": "uname",
		"cat /etc/nginx/nginx.conf": "", "grep -c /etc/passwd access.log": "", "uname -m": "",
	} {
		if got := HostState(script, "/etc/nginx"); got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}
