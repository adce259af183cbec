package engine

import (
	"errors"

	"github.com/scrub/scrub/internal/event"
)

// keyMatches is the operator MATCHES, which holds a routing key against a pattern such as 'ui.#'.
var keyMatches = function{
	signatures: []Signature{{tText, tText, tBool}},
	build: func(constants []*Value) (scalar, error) {
		text, ok := constantAt(constants, 1)
		if !ok {
			return nil, errors.New("MATCHES takes a constant pattern, such as 'ui.#'")
		}
		pattern, err := event.ParsePattern(text.str)
		return func(key, _, _ Value) Value {
			if len(key.str) > event.MaxKeySize {
				return Bool(false)
			}
			return Bool(pattern.Match(key.str))
		}, err
	},
}
