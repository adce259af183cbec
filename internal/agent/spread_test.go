package agent

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnAddressGetsAShareOfHostsForEachCollectorBehindIt(t *testing.T) {
	const hosts = 4000
	shared := 0
	for i := range hosts {
		id := fmt.Sprint("host", i)
		before, after := rank(id, []string{"a", "a", "b"})[0], rank(id, []string{"a", "a", "a", "b"})[0]
		if before == "a" && after != "a" {
			t.Fatalf("%s left the address that grew", id)
		}
		if after == "a" {
			shared++
		}
	}
	if shared < hosts*70/100 || shared > hosts*80/100 {
		t.Errorf("three collectors of four got %d hosts of %d", shared, hosts)
	}
}

func TestWhenAHostDialsAgain(t *testing.T) {
	for _, c := range []struct {
		before, now string
		move        bool
	}{
		{"a b", "a c b", false},
		{"a b", "c a b", true},
		{"a b", "b", true},
		{"a", "", false},
		{"a", "a a", true},
		{"a a", "a", false},
		{"b a", "b a", false},
		{"b a", "b a b", true},
	} {
		if got := shouldMove("a", strings.Fields(c.before), strings.Fields(c.now)); got != c.move {
			t.Errorf("at a, from %q to %q: moves is %v", c.before, c.now, got)
		}
	}
}
