package main

import "testing"

func TestCachePricesAreFoundInEitherField(t *testing.T) {
	for _, tt := range []struct {
		in, out float64
		want    string
	}{
		{5, 0.4, "0.4\t5"}, {0, 0.4, "0.4\t4"}, {0.4, 0, "0.4\t4"}, {0.4, 20, "0.4\t4"}, {0, 0, "4\t4"},
	} {
		got := model{Input: 4, Output: 20, InCached: tt.in, OutCached: tt.out}.prices()
		if got != "4\t20\t"+tt.want {
			t.Errorf("%+v gives %q", tt, got)
		}
	}
}
