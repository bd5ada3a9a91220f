// Package human words sizes and lists for messages and logs.
package human

import (
	"fmt"
	"math"
	"strings"
)

// Size returns a number of bytes in the largest binary unit that it fills.
func Size(bytes int64) string {
	value, unit := float64(bytes), 0
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for ; value >= 1024 && unit < len(units)-1; unit++ {
		value /= 1024
	}
	return fmt.Sprintf("%v %s", math.Round(value*10)/10, units[unit])
}

// Some lists items, or the first few of many.
func Some(items []string) string {
	const most = 8
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
