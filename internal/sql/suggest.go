package sql

import (
	"fmt"
	"slices"
	"strings"
)

// suggest names the choice that is nearest to a name that was not found, or else lists the choices.
func suggest(name, plural string, choices []string) string {
	if best := Nearest(name, choices); best != "" {
		return didYouMean(best)
	}
	if len(choices) == 0 {
		return ""
	}
	return fmt.Sprintf("the %s are %s", plural, list(choices))
}

func didYouMean(name string) string { return "did you mean " + name + "?" }

// list joins the first few of names, in order and without repeats.
func list(names []string) string {
	const most = 12
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// Nearest returns the choice that name is most likely a slip for, or "".
func Nearest(name string, choices []string) (best string) {
	name = strings.ToLower(name)
	limit := min(3, (len(name)+1)/3)
	least := limit + 2
	for _, choice := range choices {
		lower, d := strings.ToLower(choice), limit+2
		if len(lower) <= len(name)+limit && len(name) <= min(len(lower)+limit, 256) {
			d = editDistance(name, lower)
		}
		if d > limit {
			if len(name) < 3 || !strings.HasPrefix(lower, name) && !strings.HasSuffix(lower, name) {
				continue
			}
			d = limit + 1
		}
		if d < least || d == least && choice < best {
			best, least = choice, d
		}
	}
	return best
}

// editDistance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func editDistance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			change := old[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
