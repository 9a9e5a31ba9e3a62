package command

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	manet "github.com/multiformats/go-multiaddr/net"
	"github.com/urfave/cli/v2"

	"hesper/relayd"
	"hesper/transport/admission"
)

func inviteCommand() *cli.Command {
	return &cli.Command{
		Name:  "invite",
		Usage: "print a one-use invite for \"hesperctl relay add\"",
		Flags: []cli.Flag{
			stateDirFlag(),
			announceFlag(),
			&cli.DurationFlag{Name: "expires", Value: 24 * time.Hour, Usage: "how long the invite is good"},
			&cli.StringFlag{Name: "name", Usage: "`NAME` under which members lists the pool"},
		},
		Action: invite,
	}
}

func invite(c *cli.Context) error {
	lifetime := c.Duration("expires")
	if lifetime <= 0 {
		return usagef("--expires must be longer than 0")
	}
	store, err := openStore(c)
	if err != nil {
		return err
	}
	var made admission.Invite
	// A server that was started a moment ago has yet to record its addresses.
	for deadline := time.Now().Add(3 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		made, err = store.Invite(c.String("name"), lifetime, announced(c))
		if !errors.Is(err, relayd.ErrNoAddress) || time.Now().After(deadline) {
			break
		}
	}
	if errors.Is(err, relayd.ErrNoAddress) {
		return fmt.Errorf("%w; start `hesper-relay serve` first, or pass --announce HOST", err)
	}
	if err != nil {
		return err
	}
	if !c.Bool("json") && !c.IsSet("announce") && !slices.ContainsFunc(made.AddrInfo().Addrs, manet.IsPublicAddr) {
		fmt.Fprintf(c.App.ErrWriter, "note: %s is a private address; to reach the relay from the internet, pass --announce with its public one\n", made.Addrs[0])
	}
	return show(c, map[string]any{"invite": made.String(), "addresses": made.Addrs, "expires": time.Now().Add(lifetime)}, made.String())
}

// openExisting keeps a mistyped folder from passing for a relay with no members.
func openExisting(c *cli.Context) (*relayd.Store, error) {
	if dir := c.String("state-dir"); dir != "" {
		if _, err := os.Stat(dir); err != nil {
			return nil, fmt.Errorf("--state-dir: %w", err)
		}
	}
	return openStore(c)
}

func membersCommand() *cli.Command {
	return &cli.Command{
		Name:  "members",
		Usage: "list the machines that may use the relay",
		Flags: []cli.Flag{stateDirFlag()},
		Action: func(c *cli.Context) error {
			store, err := openExisting(c)
			if err != nil {
				return err
			}
			members, err := store.Members()
			if err != nil {
				return err
			}
			return show(c, members, memberTable(members))
		},
	}
}

func memberTable(members []relayd.Member) string {
	if len(members) == 0 {
		return "No members yet. `hesper-relay invite` admits a pool."
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "ID\tPOOL\tADDED BY\tSINCE")
	for _, m := range members {
		fmt.Fprintf(table, "\n%s\t%s\t%.12s\t%s", m.ID, cmp.Or(m.Pool, "-"), cmp.Or(m.AddedBy, "invite"), m.Since.Local().Format("2006-01-02 15:04"))
	}
	_ = table.Flush() // into memory
	return text.String()
}

func revokeCommand() *cli.Command {
	return &cli.Command{
		Name:      "revoke",
		Usage:     "cut off a member, named by its id or the start of it",
		ArgsUsage: "ID",
		Flags:     []cli.Flag{stateDirFlag(), &cli.BoolFlag{Name: "pool", Usage: "also every machine that came in on the same invite"}},
		Action: func(c *cli.Context) error {
			store, err := openExisting(c)
			if err != nil {
				return err
			}
			revoked, err := store.Revoke(c.Args().First(), c.Bool("pool"))
			if err != nil {
				return err
			}
			return show(c, map[string]any{"revoked": revoked}, "revoked "+strings.Join(revoked, "\nrevoked "))
		},
	}
}
