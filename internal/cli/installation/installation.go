// Package installation finds the installation that a command is to read or act on.
package installation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/slipway/generator"
	"github.com/slipway/slipway/internal/cluster/kube"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/spec/settings"
	"github.com/slipway/slipway/internal/store/bucket"
)

// EnvNamespace replaces the default namespace.
const EnvNamespace = "SLIPWAY_NAMESPACE"

const (
	// Patience is how long a cluster that is needed may take to answer.
	Patience = 20 * time.Second
	// glance is the same for one that nobody has asked for.
	glance = 5 * time.Second
)

// Choice is what the command line says. Each part may be empty.
type Choice struct{ File, Namespace, Context string }

// NamesCluster reports whether c asks for a certain place in a cluster.
func (c Choice) NamesCluster() bool { return c.Namespace != "" || c.Context != "" }

// Installation is one set of settings, and where they are installed.
type Installation struct {
	Settings settings.Settings
	// Source says where Settings are from, as in "the settings in FILE".
	Source string
	// Unread says why Settings are only the defaults, or is nil.
	Unread error
	// Cluster is nil where none was needed, or none is configured.
	Cluster *kube.Client
}

// Find is for a command that needs only the settings. They are those of the file, else those
// in the cluster, and else, unless the choice names a cluster, the defaults.
func (c Choice) Find(ctx context.Context) (Installation, error) {
	in, err := c.local()
	if err != nil || c.File != "" {
		return in, err
	}
	patience := glance
	if c.NamesCluster() {
		patience = Patience
	}
	if in.Cluster, in.Unread = kube.OpenContext(c.Context); in.Unread == nil {
		in.Unread = in.readInstalled(ctx, patience)
	}
	if c.NamesCluster() {
		return in, in.Unread
	}
	return in, ctx.Err()
}

// Connect is for a command that needs the cluster, and can do without the settings.
func (c Choice) Connect(ctx context.Context) (Installation, error) {
	c.Namespace = cmp.Or(c.Namespace, ShellNamespace()) // no file may send a run elsewhere
	in, err := c.local()
	if err == nil {
		in.Cluster, err = kube.OpenContext(c.Context)
	}
	if err != nil || c.File != "" {
		return in, err
	}
	if in.Unread = in.readInstalled(ctx, Patience); fault.IsTransient(in.Unread) {
		return in, in.Unread
	}
	return in, ctx.Err()
}

// ShellNamespace returns the namespace that the environment names, if any.
func ShellNamespace() string { return strings.TrimSpace(os.Getenv(EnvNamespace)) }

// local returns what is known without a cluster.
func (c Choice) local() (Installation, error) {
	s, err := settings.Load(c.File)
	switch {
	case err != nil:
		return Installation{}, err
	case c.File == "":
		s.Namespaces.Workflows = cmp.Or(c.Namespace, ShellNamespace(), s.Namespaces.Workflows)
		if validation.IsDNS1123Label(s.Namespaces.Workflows) != nil {
			return Installation{}, fault.Input("--namespace or %s: got %.70q; want up to 63 of a-z, 0-9 and -", EnvNamespace, s.Namespaces.Workflows)
		}
		return Installation{Settings: s, Source: "the default settings"}, nil
	case c.Namespace != "" && c.Namespace != s.Namespaces.Workflows:
		return Installation{}, fault.Input("--namespace or %s is %.70q, but %s installs into %s; give one of the two", EnvNamespace, c.Namespace, c.File, s.Namespaces.Workflows)
	}
	return Installation{Settings: s, Source: "the settings in " + c.File}, nil
}

// Place names the namespace and the cluster.
func (in Installation) Place() string {
	if in.Cluster.Context == "" {
		return fmt.Sprintf("the namespace %s of this pod's cluster", in.Settings.Namespaces.Workflows)
	}
	return fmt.Sprintf("the namespace %s of the context %s", in.Settings.Namespaces.Workflows, in.Cluster.Context)
}

func (in *Installation) readInstalled(ctx context.Context, patience time.Duration) error {
	text, err := installedText(ctx, in.Cluster, in.Settings.Namespaces.Workflows, patience)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, context.DeadlineExceeded):
		return fault.Transient("%s gave no answer in %s", in.Place(), patience)
	case kube.Gone(err):
		return fault.Input("slipway is not installed in %s", in.Place())
	case apierrors.IsForbidden(err):
		return fault.Final("you may not get the ConfigMaps in %s", in.Place())
	case err != nil:
		return kube.Explain("reading the settings in "+in.Place(), err)
	}
	s, err := settings.Parse([]byte(text))
	if err != nil {
		return fault.Final("this version of slipway cannot read the settings in %s: %w", in.Place(), err)
	}
	in.Settings = s
	in.Source = "the settings in " + in.Place()
	in.preferShell(&in.Settings.Bucket.Endpoint, bucket.ShellEndpoint(ctx))
	in.preferShell(&in.Settings.Hub.Endpoint, os.Getenv("HF_ENDPOINT"))
	return nil
}

// installedText returns the settings that new runs get.
func installedText(ctx context.Context, cluster *kube.Client, namespace string, patience time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var text string
	done := make(chan error, 1)
	// A kubeconfig's credential plugin may wait for a login, and does not heed ctx.
	go func() {
		configMaps := cluster.Core.ConfigMaps(namespace)
		cm, err := configMaps.Get(ctx, generator.ConfigMap, metav1.GetOptions{})
		if err == nil && cm.Data[generator.CurrentKey] != "" {
			cm, err = configMaps.Get(ctx, cm.Data[generator.CurrentKey], metav1.GetOptions{})
		}
		if err == nil {
			text = cm.Data[generator.SettingsKey]
		}
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// preferShell lets the shell's own address replace an installed one, which may work only inside the cluster.
func (in *Installation) preferShell(installed *string, own string) {
	if own = strings.TrimRight(own, "/"); own == "" {
		return
	}
	if *installed != "" && *installed != own {
		in.Source += ", with this shell's address in place of " + *installed
	}
	*installed = ""
}

// StoreIsInside reports whether the installed address of the store is one that only pods can reach, and this is none.
func (in Installation) StoreIsInside() bool {
	u, err := url.Parse(in.Settings.Bucket.Endpoint)
	return err == nil && in.Cluster != nil && in.Cluster.Context != "" && strings.Contains(u.Hostname()+".", ".svc.")
}
