package ask

import "testing"

func TestHostState(t *testing.T) {
	for script, want := range map[string]string{
		"ps aux | head": "ps", `echo "$(/bin/ss -l)"`: "ss", "timeout 5s env A=b 'top'": "top",
		"bash -lc 'free -m'": "free", "cat /proc/meminfo": "/proc/meminfo", "df -h": "df",
		"watch -n 1 'docker ps'": "docker", "df -h .": "", "grep ip top": "", "xargs grep ps": "",
		"command -v docker": "", "A=1": "", "echo '": "",
	} {
		if got := HostState(script); got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestSystemFilesAreTheContainersUnlessMounted(t *testing.T) {
	for script, want := range map[string]string{
		"head /etc/passwd": "/etc/passwd", "grep -c bash /etc/passwd": "/etc/passwd", "uname -n": "uname",
		"cat /etc/nginx/nginx.conf": "", "grep -c /etc/passwd access.log": "", "uname -m": "",
	} {
		if got := HostState(script, "/etc/nginx"); got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}
