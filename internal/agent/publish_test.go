package agent

import "testing"

func TestQueriesAndEventsDoNotStarveEachOther(t *testing.T) {
	const limit, step = 16 << 20, 1 << 10
	fill := func(take func(held int) bool) (held int) {
		for take(held + step) {
			held += step
		}
		return held
	}
	for _, eventsFirst := range []bool{true, false} {
		var m memory
		m.init(limit)
		m.accounts.Add(1)
		query := account{memory: &m}
		var events, queries int
		takers := []func(){
			func() {
				events = fill(func(held int) bool { return held <= int(m.pool/2) && m.takeForEvents(step, held) })
			},
			func() { queries = fill(func(int) bool { return query.reserve(step) }) },
		}
		if !eventsFirst {
			takers[0], takers[1] = takers[1], takers[0]
		}
		takers[0]()
		takers[1]()
		if events < 5<<18 || queries < 4<<20 || !query.reserveSpare(step) {
			t.Errorf("events have %d bytes, and queries %d", events, queries)
		}
	}
}
