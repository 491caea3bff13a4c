package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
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
		Use: "cp SOURCE DESTINATION", Short: "Copy files in or out of a sandbox",
		Long: "Copy a file or folder as docker cp does. One side is BOX:PATH, where a relative path starts in\n" +
			"the project folder. A source that ends in /. is a folder's contents, and - is a tar on standard\n" +
			"input or output. From a sandbox that is not running, /workspace is read from its last checkpoint.",
		Example: "  respawn cp web:dist ./dist\n  respawn cp notes.md web:docs/",
		Args:    cobra.ExactArgs(2), ValidArgsFunction: completeEach(sandboxPaths, sandboxPaths),
		RunE: withClient(func(ctx context.Context, client *starter.Client, args []string) (err error) {
			from, to := parsePlace(args[0]), parsePlace(args[1])
			switch {
			case (from.sandbox == "") == (to.sandbox == ""):
				return sandbox.CodeInvalid.Errorf("one of the two paths, and only one, must be BOX:PATH")
			case from.sandbox != "":
				err = copyOut(ctx, client, from, to.path)
			default:
				err = a.copyIn(ctx, client, from.path, to)
			}
			if err != nil || to.path == "-" {
				return err
			}
			return show(a, map[string]string{"source": args[0], "destination": args[1]}, func() {})
		}),
	}
}

type place struct{ sandbox, path string }

func parsePlace(text string) place {
	if name, path, found := strings.Cut(text, ":"); found && sandbox.ValidateName(name) == nil {
		return place{name, cmp.Or(path, ".")}
	}
	return place{path: text}
}

// copiedName is what a source is called in a folder that it is copied to, or "" for a folder's contents.
func copiedName(source string) string {
	if source == "-" || source == "." || strings.HasSuffix(source, "/.") || path.Base(source) == ".." || path.Base(source) == "/" {
		return ""
	}
	return path.Base(source)
}

func copyOut(ctx context.Context, client *starter.Client, from place, to string) error {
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
	if err := checkpoint.Extract(archive, target, checkpoint.Owner{UID: os.Geteuid(), GID: os.Getegid()}); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, archive) // a failure comes last
	return err
}

func (a *app) copyIn(ctx context.Context, client *starter.Client, from string, to place) error {
	archive := io.Reader(os.Stdin)
	if from != "-" {
		if _, err := os.Lstat(from); err != nil {
			return sandbox.CodeNotFound.Errorf("%s: no such file or folder", from)
		}
		archive = localfiles.Streamed("cp", func(w io.Writer) error {
			buffered := bufio.NewWriterSize(w, 256<<10)
			return errors.Join(checkpoint.Archive(buffered, from, nil), buffered.Flush())
		})
	}
	if err := a.wake(ctx, client, to.sandbox); err != nil {
		return err
	}
	return client.CopyIn(ctx, to.sandbox, to.path, copiedName(from), archive)
}
