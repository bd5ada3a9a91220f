package prompt

import (
	"sort"

	"github.com/slipway/slipway/internal/engine"
)

const (
	// Hardly any text has more bytes to a token, so the first try need not be larger.
	firstBytesPerToken = 8
	// After this many guesses the text is too uneven to guess about, and the search halves.
	maxGuesses = 6
)

// fit returns the highest level of cuts that is within budget, or for fine cuts
// one that leaves at most 1% of it unused. If not even level 0 fits, it returns
// that and false.
//
// Each try is a call to the engine, so it guesses the next level from the
// tokens per byte seen so far. What it returns has always been counted whole,
// as the tokens of a text are not the sum of those of its parts.
func fit(cuts cuts, budget int, encode func(*Conversation) (engine.Tokens, error)) (_ Built, fits bool, _ error) {
	type point struct{ level, size, tokens int }
	var (
		best        Built
		under, over = point{level: -1}, point{level: cuts.top + 1}
		slack       int
	)
	if cuts.fine {
		slack = budget / 100
	}
	// upTo returns the highest untried level of at most size, or else the lowest untried one.
	upTo := func(size float64) int {
		n := sort.Search(over.level-under.level-1, func(i int) bool { return float64(cuts.size(under.level+1+i)) > size })
		return under.level + max(n, 1)
	}

	level := upTo(float64(budget * firstBytesPerToken))
	for tries := 1; ; tries++ {
		kept := cuts.at(level)
		tokens, err := encode(&kept)
		if err != nil {
			return Built{}, false, err
		}
		if p := (point{level, cuts.size(level), len(tokens)}); p.tokens <= budget {
			under, best = p, Built{tokens, kept, level < cuts.top}
		} else if over = p; level == 0 {
			return Built{Tokens: tokens}, false, nil
		}
		// Slack is no reason to cut a conversation that may fit whole.
		overSeen := over.level <= cuts.top
		if under.level+1 == over.level || (cuts.fine && overSeen && under.level >= 0 && budget-under.tokens <= slack) {
			return best, true, nil
		}

		target := float64(budget) - float64(slack)/2
		switch {
		case !overSeen:
			level = upTo(2 * float64(under.size) * target / float64(max(under.tokens, 1)))
		case tries > maxGuesses:
			level = (under.level + over.level) / 2
		default:
			level = upTo(float64(under.size) + float64(over.size-under.size)*(target-float64(under.tokens))/float64(over.tokens-under.tokens))
		}
	}
}
