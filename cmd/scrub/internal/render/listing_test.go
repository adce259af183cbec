package render

import "testing"

func TestALongListIsCutOnlyWhereAsked(t *testing.T) {
	list := TextList([]string{"a", "b", "c", "d"})
	for most, want := range map[int]string{0: "a, b, c, d", 2: "a, b and 2 more", 4: "a, b, c, d"} {
		if got := (&Listing{mostShown: most}).brief(list); got != want {
			t.Errorf("showing %d gave %q, want %q", most, got, want)
		}
	}
}
