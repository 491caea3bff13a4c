package cli

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/allowlist"
	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) egress() *cobra.Command {
	command := sandboxCommand("egress", "Show where a sandbox connected, and what was refused",
		"Show the connections that a sandbox asked the gateway for, and the command that allows those\n"+
			"that were refused. After a run with --allow '*', it prints the allowlist that would have been\n"+
			"enough. It wakes no sandbox. With --follow and --json, each connection is a line of JSON.")
	command.Example = "  respawn egress web\n  respawn egress web --follow"
	follow := command.Flags().BoolP("follow", "f", false, "list each connection, and go on with new ones")
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		box, err := client.Status(ctx, args[0])
		if err != nil {
			return err
		}
		if *follow {
			return a.followEgress(ctx, client, box)
		}
		connections, err := client.Egress(ctx, box.Name)
		if err != nil {
			return err
		}
		a.noteIfNoGateway(box)
		return show(a, connections, func() { a.printEgress(box, connections) })
	})
	return command
}

// noteIfNoGateway keeps an empty or old record from being taken for a sandbox that connects nowhere.
func (a *app) noteIfNoGateway(box sandbox.Sandbox) {
	if box.ActiveEgress != nil {
		return
	}
	remedy := fmt.Sprintf("respawn set %s --gateway --restart", box.Name)
	if box.Spec.Egress != nil {
		remedy = fmt.Sprintf("respawn %s %s", box.ApplyWith, box.Name)
	}
	a.stderr.Notices([]string{
		box.Name + " is not behind the gateway, so where it connects is not recorded; turn that on with: " + remedy,
	})
}

func (a *app) followEgress(ctx context.Context, client *starter.Client, box sandbox.Sandbox) error {
	a.noteIfNoGateway(box)
	err := client.FollowEgress(ctx, box.Name, func(c sandbox.Connection) error {
		if a.json {
			return display.JSON(a.stdout, c, "")
		}
		at := c.Time.Local().Format(time.DateTime)
		a.stdout.Printf("%s  %s  %s  %s\n", at, verdictOn(c), destinationOf(c), display.SafeLine(explainConnection(c)))
		return nil
	})
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Ctrl-C is the normal way to end it.
	}
	return err
}

func verdictOn(c sandbox.Connection) string {
	if c.Allowed {
		return "allowed"
	}
	return "refused"
}

func (a *app) printEgress(box sandbox.Sandbox, connections []sandbox.Connection) {
	if len(connections) == 0 {
		if box.ActiveEgress != nil {
			a.stdout.Printf("%s has asked for no connection yet\n", box.Name)
		}
		return
	}
	a.printTable(connectionRows(connections))
	if box.Spec.Egress != nil {
		a.printMissing(box.Name, box.Owner, allowlist.FindMissing(connections, *box.Spec.Egress))
		a.printReplacement(box.Name, allowlist.FindReplacement(connections, *box.Spec.Egress))
	}
}

// connectionRows returns a heading, and a row for each destination and outcome, the one seen last at the end.
func connectionRows(connections []sandbox.Connection) [][]string {
	counts := map[sandbox.Connection]int{}
	var lastOfEach []sandbox.Connection
	for _, c := range slices.Backward(connections) {
		if counts[withoutTime(c)] == 0 {
			lastOfEach = append(lastOfEach, c)
		}
		counts[withoutTime(c)]++
	}
	rows := [][]string{{"RESULT", "HOST", "TIMES", "LAST", "WHY"}}
	for _, c := range slices.Backward(lastOfEach) {
		times := strconv.Itoa(counts[withoutTime(c)])
		rows = append(rows, []string{verdictOn(c), destinationOf(c), times, ago(c.Time), explainConnection(c)})
	}
	return rows
}

func withoutTime(c sandbox.Connection) sandbox.Connection {
	c.Time = time.Time{}
	return c
}

// destinationOf quotes what is no host, in ASCII, so that it cannot pass for one or for another column.
func destinationOf(c sandbox.Connection) string {
	if !allowlist.IsHost(c.Host) {
		return fmt.Sprintf("%+.60q:%d", c.Host, c.Port)
	}
	return net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port)))
}

func explainConnection(c sandbox.Connection) string {
	if c.Allowed {
		return "matches " + c.Rule
	}
	switch c.Reason {
	case sandbox.RefusedUnlisted:
		return "it is not in the allowlist"
	case sandbox.RefusedPrivate:
		if c.Address == "" || c.Address == c.Host {
			return "it is a private address"
		}
		return "it led to the private address " + c.Address
	case sandbox.RefusedOtherHost:
		return "it was asked for in a tunnel to another host"
	case sandbox.RefusedUnencrypted:
		return "a secret would have gone there over plain HTTP"
	}
	return string(c.Reason)
}

func (a *app) printMissing(name, owner string, missing allowlist.Missing) {
	if len(missing.Public) > 0 {
		a.stdout.Printf("\nTo allow what is still refused, less any host that you do not trust:\n")
		a.printWords([]string{"respawn", "set", name}, allowFlag(missing.Public))
	}
	if len(missing.Private) > 0 {
		a.stdout.Printf("\nThese lead into a private network, so only an admin can allow them:\n")
		a.printWords([]string{"respawn", "set", name}, allowFlag(missing.Private))
		if owner != sandbox.AdminName {
			a.stdout.Printf("If %s is a user, name them among the hosts of a --secret of that token instead.\n",
				display.SafeLine(owner))
		}
	}
}

func (a *app) printReplacement(name string, replacement allowlist.Replacement) {
	if len(replacement.Remove) == 0 {
		return
	}
	a.stdout.Printf("\nIn place of *, this would have been enough:\n")
	if enough := slices.Concat(replacement.Keep, replacement.Add); len(enough) > 0 {
		a.printWords(allowFlag(enough))
	} else {
		a.printWords([]string{"--gateway"})
	}

	command := []string{"respawn", "set", name}
	for _, rule := range replacement.Remove {
		command = append(command, "--unset", "egress.allow."+rule)
	}
	a.stdout.Printf("To switch to that now:\n")
	a.printWords(command, allowFlag(replacement.Add))
}

func allowFlag(rules []string) []string {
	if len(rules) == 0 {
		return nil
	}
	return []string{"--allow", strings.Join(rules, ",")}
}

// printWords prints a line that can be pasted into a shell.
func (a *app) printWords(words ...[]string) {
	a.stdout.Printf("  %s\n", display.SafeLine(shellescape.QuoteCommand(slices.Concat(words...))))
}
