package e2e

import "testing"

func TestTasksStartWithTheWarmCacheAndCannotChangeIt(t *testing.T) {
	for name, setUp := range map[string]func(*world){
		"remote":           (*world).behindTLS,
		"without overlays": func(w *world) { w.behindSocket(&front{sees: true, noOverlays: true}) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			setUp(w)
			w.hostPrints(`{ nestbox exec -- sh -c 'echo warm >~/.cache/file'
				printf 'a\nb\n' | nestbox map - --exec -j 1 --template 'cat ~/.cache/file; echo {} >~/.cache/file' |
					grep -o '"answer":"[a-z]*"'
				nestbox exec -- sh -c 'cat ~/.cache/file'; } 2>/dev/null`,
				`"answer":"warm"`+"\n"+`"answer":"warm"`+"\nwarm\n")
		})
	}
}
