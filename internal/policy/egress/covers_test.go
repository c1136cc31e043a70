package egress

import "testing"

func TestCovers(t *testing.T) {
	allow := []string{"*.a.test", "@pypi", "10.0.0.0/8", "host.nestbox.internal:81", "b.test:443"}
	for text, want := range map[string][2]bool{
		"x.a.test:443": {true, true}, "*.a.test,pypi.org": {true, true},
		"10.0.0.0/8": {true, true}, "host.nestbox.internal:81": {true, true},
		"x.a.test:22": {false, true}, "b.test": {false, true}, "@npm": {false, true},
		"private:x.a.test": {}, "192.168.0.1": {}, "host.nestbox.internal:82": {}, "not a rule": {},
	} {
		if got := [2]bool{Covers(allow, false, text), Covers(allow, true, text)}; got != want {
			t.Errorf("%s: got %v with the network closed and open, want %v", text, got, want)
		}
	}
}

func TestCoversRequests(t *testing.T) {
	allow := []string{"a.test", "GET|PUT b.test/me/*", "READ c.test", "PUSH c.test/me/app:fix/*"}
	for text, want := range map[string][2]bool{
		"POST a.test/x": {true, true}, "GET b.test/me/app/*": {true, true}, "READ c.test/x": {true, true},
		"b.test": {false, true}, "b.test/me/*": {false, true}, "GET b.test": {false, true},
		"GET b.test/m*": {false, true}, "GET|POST b.test/me/x": {false, true},
		"PUSH c.test/me/app:fix/1": {true, true}, "PUSH c.test/me/app:main": {}, "PUSH a.test/me/app:main": {},
	} {
		if got := [2]bool{Covers(allow, false, text), Covers(allow, true, text)}; got != want {
			t.Errorf("%s: got %v with the network closed and open, want %v", text, got, want)
		}
	}
}
