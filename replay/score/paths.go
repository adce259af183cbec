package score

import (
	"maps"
	"slices"
	"strings"

	"github.com/scrub/scrub/replay/diff"
)

// Bounds on a pathTree.
const (
	maxSegments = 8
	maxChildren = 256
	maxNodes    = 100_000
)

// A segment with more than manySiblings is taken for data, such as a slug,
// unless it has minShare of their traffic or leads to minDistinct requests.
const (
	manySiblings = 24
	minShare     = 0.05
	minDistinct  = 8
)

// What stands for a segment in a template.
const (
	anID       = "{id}"
	anySegment = "*"
	anyRest    = "**"
)

// pathTree guesses at routes where none were recorded, from the paths seen.
type pathTree struct {
	root  pathNode
	nodes int
}

type pathNode struct {
	children          map[string]*pathNode
	traffic, distinct int64
	routes            []*route // that end here, one for each method
}

// add counts a request. Add the most frequent first: they get the room.
func (t *pathTree) add(method, path string, traffic int64) *route {
	var segments [maxSegments]string
	n, depth := &t.root, 0
	n.traffic += traffic
	for segment := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		switch known := n.children[segment] != nil; {
		case depth == maxSegments-1:
			segment = anyRest
		case known:
		case diff.LooksLikeID(segment):
			segment = anID
		case t.nodes >= maxNodes:
			segment = anyRest
		case len(n.children) >= maxChildren:
			segment = anySegment
		}
		if n.children[segment] == nil {
			t.nodes++
		}
		n = n.child(segment)
		n.traffic, n.distinct = n.traffic+traffic, n.distinct+1
		segments[depth], depth = segment, depth+1
		if segment == anyRest {
			break
		}
	}
	for _, r := range n.routes {
		if r.method == method {
			return r
		}
	}
	r := &route{method: method, segments: slices.Clone(segments[:depth])}
	n.routes = append(n.routes, r)
	return r
}

func (n *pathNode) child(segment string) *pathNode {
	child := n.children[segment]
	if child == nil {
		if n.children == nil {
			n.children = map[string]*pathNode{}
		}
		child = new(pathNode)
		n.children[segment] = child
	}
	return child
}

// fold merges the segments that are data into one.
func (n *pathNode) fold() {
	if len(n.children) > manySiblings {
		for _, segment := range slices.Collect(maps.Keys(n.children)) {
			child := n.children[segment]
			if segment != anySegment && segment != anID && segment != anyRest &&
				child.distinct < minDistinct && float64(child.traffic) < minShare*float64(n.traffic) {
				n.child(anySegment).merge(child)
				delete(n.children, segment)
			}
		}
	}
	for _, child := range n.children {
		child.fold()
	}
}

func (n *pathNode) merge(other *pathNode) {
	n.traffic, n.distinct = n.traffic+other.traffic, n.distinct+other.distinct
	for segment, child := range other.children {
		n.child(segment).merge(child)
	}
}

// template returns what segments that were added have been folded into.
func (n *pathNode) template(segments []string) string {
	var b strings.Builder
	for _, segment := range segments {
		if n.children[segment] == nil {
			segment = anySegment
		}
		n = n.children[segment]
		b.WriteString("/" + segment)
	}
	return b.String()
}
