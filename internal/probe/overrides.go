package probe

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"go.yaml.in/yaml/v3"

	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/fault"
)

// Override is a flag that sets one key in a section of the settings, so that
// both accept the same values and have the same range.
type Override struct {
	Flag, Usage string
	Key         string // with dots between levels
	Pairs       bool   // the value is a map, written as a=1,b=2, and the flag may be repeated
}

// Overrides are the flags for one section.
type Overrides []Override

// CLI returns the flags' definitions.
func (all Overrides) CLI() []cli.Flag {
	var flags []cli.Flag
	for _, o := range all {
		if o.Pairs {
			flags = append(flags, &cli.StringSliceFlag{Name: o.Flag, Usage: o.Usage})
		} else {
			flags = append(flags, &cli.StringFlag{Name: o.Flag, Usage: o.Usage})
		}
	}
	return flags
}

// Apply sets the keys of the flags that were given in the struct that section points to.
func (all Overrides) Apply(c *cli.Context, section any) error {
	var faults fault.List
	for _, o := range all {
		if !c.IsSet(o.Flag) {
			continue
		}
		n := document.Text(c.String(o.Flag))
		if o.Pairs {
			n = &yaml.Node{Kind: yaml.MappingNode}
			for _, pair := range c.StringSlice(o.Flag) {
				key, value, ok := strings.Cut(pair, "=")
				if !ok {
					faults.Add("--"+o.Flag, "got %.40q; want KEY=VALUE, such as p95=5s", pair)
				}
				n.Content = append(n.Content, document.Text(key), document.Text(value))
			}
		}
		for _, key := range slices.Backward(strings.Split(o.Key, ".")) {
			n = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{document.Text(key), n}}
		}
		var own fault.List
		document.Decode(n, section, &own)
		if err := own.Err(); err != nil {
			faults.Add("--"+o.Flag, "%s", strings.TrimPrefix(err.Error(), o.Key+": "))
		}
	}
	return faults.Err()
}
