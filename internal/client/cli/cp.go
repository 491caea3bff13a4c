package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/client/localfiles"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) cp() *cobra.Command {
	return &cobra.Command{
		Use:   "cp SOURCE DESTINATION",
		Short: "Copy files in or out of a sandbox",
		Long: "Copy a file or folder as docker cp does. One side is BOX:PATH, where a relative path starts in\n" +
			"the project folder. A source that ends in /. is a folder's contents, and - is a tar on standard\n" +
			"input or output. From a sandbox that is not running, /workspace is read from its last checkpoint.",
		Example:           "  respawn cp web:dist ./dist\n  respawn cp notes.md web:docs/",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: completeArgs(pathPrefixes, pathPrefixes),
		RunE: withClient(func(ctx context.Context, client *starter.Client, args []string) error {
			from := parseLocation(args[0])
			to := parseLocation(args[1])
			if err := a.copyFiles(ctx, client, from, to); err != nil {
				return err
			}
			if to.path == "-" { // The tar is all that may go to standard output.
				return nil
			}
			return showOnlyAsJSON(a, map[string]string{"source": args[0], "destination": args[1]})
		}),
	}
}

// location is a path in a sandbox or, if sandbox is "", on this machine.
type location struct {
	sandbox string
	path    string
}

func (l location) isLocal() bool { return l.sandbox == "" }

func parseLocation(text string) location {
	name, rest, found := strings.Cut(text, ":")
	if !found || sandbox.ValidateName(name) != nil {
		return location{path: text}
	}
	return location{sandbox: name, path: cmp.Or(rest, ".")}
}

// copiedName is what a source is called in a folder that it is copied to, or "" for a folder's contents.
func copiedName(source string) string {
	base := path.Base(source)
	if source == "-" || source == "." || strings.HasSuffix(source, "/.") || base == ".." || base == "/" {
		return ""
	}
	return base
}

func (a *app) copyFiles(ctx context.Context, client *starter.Client, from, to location) error {
	switch {
	case from.isLocal() && !to.isLocal():
		return a.copyIn(ctx, client, from.path, to)
	case !from.isLocal() && to.isLocal():
		return copyOut(ctx, client, from, to.path)
	default:
		return sandbox.CodeInvalid.Errorf("one of the two paths, and only one, must be BOX:PATH")
	}
}

func copyOut(ctx context.Context, client *starter.Client, from location, to string) error {
	target, err := checkpoint.Target(to, copiedName(from.path), strings.HasSuffix(to, "/"))
	if err != nil {
		return sandbox.CodeNotFound.Errorf("%s is not a folder", to)
	}
	archive, err := client.CopyOut(ctx, from.sandbox, from.path)
	if err != nil {
		return err
	}
	defer archive.Close()
	if to == "-" {
		_, err = io.Copy(os.Stdout, archive)
		return err
	}
	owner := checkpoint.Owner{UID: os.Geteuid(), GID: os.Getegid()}
	if err := checkpoint.Extract(archive, target, owner); err != nil {
		return err
	}
	// The sender reports a failure after the end of the tar, so the stream is read to its own end.
	_, err = io.Copy(io.Discard, archive)
	return err
}

func (a *app) copyIn(ctx context.Context, client *starter.Client, from string, to location) error {
	var archive io.Reader = os.Stdin
	if from != "-" {
		if _, err := os.Lstat(from); err != nil {
			return sandbox.CodeNotFound.Errorf("%s: no such file or folder", from)
		}
		archive = localfiles.Archive("cp", from, nil)
	}
	if err := a.wake(ctx, client, to.sandbox); err != nil {
		return err
	}
	return client.CopyIn(ctx, to.sandbox, to.path, copiedName(from), archive)
}
