package effort

import "testing"

func TestAvoiding(t *testing.T) {
	usual := AllBut([]string{"low", "medium", "high"})
	for _, tt := range []struct {
		level   Level
		refused Set
		want    Level
	}{
		{Max, 0, Max},
		{Max, Set(0).With(Max), XHigh},
		{Max, usual, High},
		{None, usual, Low},
		{High, usual.With(High).With(Medium), ""},
		{"", usual, ""},
	} {
		if got := tt.level.Avoiding(tt.refused); got != tt.want {
			t.Errorf("%q without %07b: got %q, want %q", tt.level, tt.refused, got, tt.want)
		}
	}
}

func TestParse(t *testing.T) {
	if level, err := Parse("XHigh"); level != XHigh || err != nil {
		t.Errorf("got %q, %v", level, err)
	}
	if level, err := Parse("hard"); err == nil {
		t.Errorf("got %q", level)
	}
}
