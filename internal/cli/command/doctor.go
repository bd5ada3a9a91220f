package command

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/internal/cli/doctor"
	"github.com/slipway/slipway/internal/cli/installation"
	"github.com/slipway/slipway/internal/cluster/kube"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/spec/contract"
	"github.com/slipway/slipway/internal/spec/settings"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:  "doctor",
		Usage: "check an installation, and say how to mend it",
		Description: `It checks Argo, KServe, KEDA, Istio, the generated objects, roles, Secrets, the gateways' keys,
the HTTPRoutes, the artifact repository, the GPU nodes, the bucket and what it holds. It ends with
the commands for missing Secrets. It changes nothing in the cluster; it creates a missing bucket,
and writes and deletes two small objects there.
It exits 1 if something is broken. What you may not read is only "unknown".

Examples:
  slipway doctor
  slipway doctor --settings settings.yaml
  slipway doctor --namespace models --output json`,
		Flags: []cli.Flag{
			settingsFlag(),
			&cli.StringFlag{
				Name: "namespace", Aliases: []string{"n"}, Value: cmp.Or(installation.ShellNamespace(), settings.Default().Namespaces.Workflows),
				Usage: "without --settings, go by the settings installed in `NAMESPACE`",
			},
			contextFlag(),
			outputFlag("text", "json"),
		},
		Action: func(c *cli.Context) error {
			options := doctor.Options{Namespace: c.String("namespace"), Context: strings.TrimSpace(c.String("context"))}
			options.Connect = func() (*kube.Client, error) { return kube.OpenContext(options.Context) }
			if path := c.String(contract.Settings.Name); path != "" {
				s, err := settings.Load(path)
				if err != nil {
					return err
				}
				if c.IsSet("namespace") && options.Namespace != s.Namespaces.Workflows {
					return fault.Input("--namespace is %.70q, but %s installs into %s; give one of the two", options.Namespace, path, s.Namespaces.Workflows)
				}
				options.Settings = &s
			}
			findings := doctor.Examine(c.Context, options)
			if err := c.Err(); err != nil {
				return err
			}
			if err := printFindings(c.App.Writer, output(c), findings); err != nil {
				return err
			}
			return doctor.Verdict(findings)
		},
	}
}

func printFindings(w io.Writer, format string, findings []doctor.Finding) error {
	if format == "json" {
		return printJSON(w, findings)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, f := range findings {
		fmt.Fprintf(table, "%s\t%s\t%s\n", f.Status, f.Check, strings.Join(strings.Fields(f.Detail), " "))
		if f.Mend != "" && !f.Paste {
			fmt.Fprintf(table, "\t\t-> %s\n", f.Mend)
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	printCommands(w, findings, doctor.Broken, "Set the variables in these commands, and paste them:")
	printCommands(w, findings, doctor.Warning, "Optionally, also:")
	return nil
}

func printCommands(w io.Writer, findings []doctor.Finding, status doctor.Status, heading string) {
	var commands []string
	for _, f := range findings {
		if f.Paste && f.Status == status {
			commands = append(commands, f.Mend)
		}
	}
	if len(commands) > 0 {
		fmt.Fprintf(w, "\n%s\n\n%s\n", heading, strings.Join(commands, "\n"))
	}
}
