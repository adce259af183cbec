package diff

import "github.com/zeebo/xxh3"

// maxSimilarityPairs bounds the quadratic search for elements that are alike.
const maxSimilarityPairs = 64 * 64

// compareLists pairs the elements before it compares them, so that an element
// that was inserted, removed or moved is told once, and not as a change to
// every element after it.
func (w *walker) compareLists(wasList, nowList Value) {
	was, now := wasList.items(), nowList.items()
	at := func(i int) step { return itemStep(wasList.shape(), i) }
	if len(was) == 1 && len(now) == 1 {
		w.compareAt(at(0), was[0], now[0])
		return
	}
	// Most lists agree element by element, which is far cheaper to see than to pair them.
	agreed, all := make([]bool, max(len(was), len(now))), len(was) == len(now)
	for i := 0; len(was) == len(now) && i < len(was) && (all || !w.probing); i++ {
		agreed[i] = was[i].same(now[i]) || w.agreeAt(at(i), was[i], now[i])
		all = all && agreed[i]
	}
	if all || w.probing {
		w.differs = !all
		return
	}
	p := newPairing(len(was), len(now))
	p.pairEqual(w.hashItems(was, agreed, at), w.hashItems(now, agreed, at))
	p.pairAlike(was, now)
	if !p.inOrder() {
		w.report(Reordered, wasList, nowList)
	}
	p.pairRest()
	for i, j := range p.partner {
		if j < 0 {
			w.compareAt(at(i), was[i], nil)
		} else if !agreed[i] {
			w.compareAt(at(i), was[i], now[j])
		}
	}
	for j, taken := range p.taken {
		if !taken {
			w.compareAt(at(j), nil, now[j])
		}
	}
}

// agreeAt reports whether two values surely differ in noise alone. False says nothing.
func (w *walker) agreeAt(s step, was, now Value) bool {
	outer := w.probing
	w.probing = true
	w.compareAt(s, was, now)
	agree := !w.differs
	w.probing, w.differs = outer, false
	return agree
}

// hashItems leaves at zero the elements that agree with the one in their place.
func (w *walker) hashItems(items []Value, agreed []bool, at func(int) step) []uint64 {
	hashes := make([]uint64, len(items))
	for i, v := range items {
		if !agreed[i] {
			hashes[i] = w.hashAt(at(i), v)
		}
	}
	return hashes
}

// hashAt digests a value without its noise, and without regard to order. It
// only guides the pairing: pairs are still compared in full.
func (w *walker) hashAt(s step, v Value) uint64 {
	w.path.push(s)
	defer w.path.pop()
	if len(w.path.steps) > maxDepth || w.rules.ignores(&w.path) {
		return 0
	}
	var sum uint64
	switch v.shape() {
	case shapeObject:
		for _, m := range v.members() {
			sum += w.hashAt(m.step(), m.value) * (xxh3.HashString(m.name) | 1)
		}
	case shapeList:
		for i, item := range v.items() {
			sum += w.hashAt(itemStep(shapeList, i), item)
		}
	default:
		if w.rules.covers(w.path.pattern(), Changed) {
			return 0
		}
		return xxh3.HashString(v.key())
	}
	return sum ^ sum>>29
}

// pairing matches the elements of an old list with those of a new one.
type pairing struct {
	partner []int  // for each old element its new index, or -1
	taken   []bool // for each new element, whether it has a partner
}

func newPairing(was, now int) pairing {
	p := pairing{make([]int, was), make([]bool, now)}
	for i := range p.partner {
		p.partner[i] = -1
	}
	return p
}

func (p pairing) pair(i, j int) { p.partner[i], p.taken[j] = j, true }

// pairEqual pairs elements with equal hashes. In lists of one length, those
// that stayed in place go first.
func (p pairing) pairEqual(was, now []uint64) {
	var free map[uint64][]int
	for j, h := range now {
		if len(was) == len(now) && was[j] == h {
			p.pair(j, j)
			continue
		}
		if free == nil {
			free = map[uint64][]int{}
		}
		free[h] = append(free[h], j)
	}
	if len(was) != len(now) && p.pairSubsequence(was, now) {
		return
	}
	for i, h := range was {
		if js := free[h]; p.partner[i] < 0 && len(js) > 0 {
			p.pair(i, js[0])
			free[h] = js[1:]
		}
	}
}

// pairSubsequence pairs the lists if one is the other with elements taken out,
// which repeated elements could otherwise pass off as a new order.
func (p pairing) pairSubsequence(was, now []uint64) bool {
	var pairs [][2]int
	for i, j := 0, 0; i < len(was) && j < len(now); {
		switch {
		case was[i] == now[j]:
			pairs = append(pairs, [2]int{i, j})
			i, j = i+1, j+1
		case len(was) > len(now):
			i++
		default:
			j++
		}
	}
	if len(pairs) < min(len(was), len(now)) {
		return false
	}
	for _, ij := range pairs {
		p.pair(ij[0], ij[1])
	}
	return true
}

// pairAlike pairs the objects that are left, those with most members in common
// first, and among those the nearest.
func (p pairing) pairAlike(was, now []Value) {
	left, right := p.unpaired()
	if len(left)*len(right) > maxSimilarityPairs || len(left) == 0 || len(right) == 0 {
		return
	}
	after := make([]map[string]Value, len(right))
	for r, j := range right {
		after[r] = byName(now[j].members())
	}
	common := make([]int, 0, len(left)*len(right))
	for _, i := range left {
		members := was[i].members()
		for r := range right {
			common = append(common, countCommon(members, after[r]))
		}
	}
	for {
		bestI, bestJ, best := 0, 0, 0
		for k, n := range common {
			i, j := left[k/len(right)], right[k%len(right)]
			if p.partner[i] < 0 && !p.taken[j] && (n > best || n == best && distance(i, j) < distance(bestI, bestJ)) {
				bestI, bestJ, best = i, j, n
			}
		}
		if best == 0 {
			return
		}
		p.pair(bestI, bestJ)
	}
}

func distance(i, j int) int { return max(i-j, j-i) }

func countCommon(members []member, others map[string]Value) (n int) {
	for _, m := range members {
		if other, ok := others[m.name]; ok && m.value.same(other) {
			n++
		}
	}
	return n
}

// pairRest pairs what is left, in order.
func (p pairing) pairRest() {
	left, right := p.unpaired()
	for k := range min(len(left), len(right)) {
		p.pair(left[k], right[k])
	}
}

func (p pairing) unpaired() (left, right []int) {
	for i, j := range p.partner {
		if j < 0 {
			left = append(left, i)
		}
	}
	for j, taken := range p.taken {
		if !taken {
			right = append(right, j)
		}
	}
	return left, right
}

// inOrder reports whether the pairs made so far keep their order.
func (p pairing) inOrder() bool {
	last := -1
	for _, j := range p.partner {
		if j >= 0 && j < last {
			return false
		}
		last = max(last, j)
	}
	return true
}
