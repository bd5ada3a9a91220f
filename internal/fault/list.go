package fault

import (
	"fmt"
	"slices"
	"strings"
)

// maxListed keeps a report within what Argo shows of a termination log.
const maxListed = 20

// List collects the faults of one input, so that all are reported at once.
// The zero value is ready to use.
type List struct {
	fields, faults []string
}

// Add notes a fault in the named field. Only the first fault of a field is
// kept, as later ones tend to follow from it.
func (l *List) Add(field, format string, args ...any) {
	if slices.Contains(l.fields, field) {
		return
	}
	if len(l.fields) < maxListed {
		l.fields = append(l.fields, field)
	}
	l.faults = append(l.faults, strings.TrimPrefix(field+": "+fmt.Sprintf(format, args...), ": "))
}

// Err returns an Input error with the faults, or nil if there are none.
func (l *List) Err() error {
	switch n := len(l.faults); {
	case n == 0:
		return nil
	case n == 1:
		return Input("%s", l.faults[0])
	case n > maxListed:
		return Input("%d faults, the first %d being:\n  %s", n, maxListed, strings.Join(l.faults[:maxListed], "\n  "))
	default:
		return Input("%d faults:\n  %s", n, strings.Join(l.faults, "\n  "))
	}
}
