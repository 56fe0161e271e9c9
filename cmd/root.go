// Package cmd is the p2pnet command line. It is not an API: games import pkg/p2pnet.
package cmd

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/p2pnet/p2pnet/cmd/internal/player"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/settings"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
)

// app is what every command is given in place of the process's own streams and sockets.
type app struct {
	in        io.Reader
	out       *ui.Output
	listenUDP func(address string) (net.PacketConn, error)

	settings *settings.Settings // loaded before a command runs
	player   *player.Options    // of the latest host, join or play that was made
	atExit   []func()
	running  bool // the command line and the settings have been accepted
}

// Main runs the program and returns its exit status.
func Main() int {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // nohup ignores it, and the process must then survive it
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	// A second signal kills the process, but only after a second, because timeout(1) sends two at once.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	a := &app{in: os.Stdin, listenUDP: listenUDP}
	return a.run(ctx, os.Args[1:], os.Stdout, os.Stderr)
}

func listenUDP(address string) (net.PacketConn, error) { return net.ListenPacket("udp", address) }

// Tree returns the commands, for generating man pages and completions.
func Tree() *cobra.Command {
	out, _ := ui.New(context.Background(), io.Discard, io.Discard)
	return newRootCmd(&app{out: out})
}

// run runs one command line. The command's context ends with ctx, or when stdout fails.
func (a *app) run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	out, ctx := ui.New(ctx, stdout, stderr)
	a.out = out
	root := newRootCmd(a)
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	root.SetOut(out.Stdout())
	root.SetErr(stderr)

	cmd, err := root.ExecuteContextC(ctx)
	for _, f := range a.atExit {
		f()
	}
	if err != nil && !a.running {
		a.recoverOutputFlags(cmd, args)
		err = commandLineError(cmd, err)
	}
	if ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))) {
		err = nil
	}
	out.Flush()
	if failed, ok := errors.AsType[*ui.WriteError](context.Cause(ctx)); ok && err == nil {
		err = failed
	}
	if err != nil {
		problem.Report(out, err)
		out.Flush()
	}
	return exitStatus(err)
}

func newRootCmd(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "p2pnet",
		Short: "Peer-to-peer multiplayer for games",
		Long: `Host, join and inspect peer-to-peer game sessions.

A TARGET is a join code, an invite, IP:PORT, [IPv6]:PORT, NAME:PORT, a ws:// or
wss:// URL, steam:ID or bt:ADDRESS. Any flag can also be set in the environment
(P2PNET_MAX_PLAYERS) or the config file (max-players:); see "p2pnet config -h".

Exit status: 0 done, 1 failed while running, 2 bad usage or input, 3 refused or
removed by the host.`,
		Example: `  p2pnet host --name Ada
  p2pnet join 60N00GM7K1 --name Bo
  p2pnet ping 60N00GM7K1 --sim wifi`,
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		DisableAutoGenTag: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return a.configure(cmd) },
	}
	root.SetVersionTemplate("p2pnet {{.Version}}\n")
	flags := root.PersistentFlags()
	flags.BoolVar(&a.out.JSON, "json", false, "print one JSON event a line")
	flags.BoolVar(&a.out.NoColor, "no-color", false, "print no colours")
	flags.String("config", "", "read settings from `FILE`")
	must(root.MarkPersistentFlagFilename("config", "yaml", "yml"))

	for _, group := range commandGroups(a) {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	setUpHelp(a, root)
	for _, cmd := range root.Commands() {
		for _, flag := range settings.Flags(cmd) {
			settings.ParseStrictly(flag)
		}
	}
	return root
}

// configure runs before every command.
func (a *app) configure(cmd *cobra.Command) error {
	err := a.applySettings(cmd)
	// These must work even when the settings are broken.
	lenient := slices.Contains([]string{"help", "completion", "version", cobra.ShellCompRequestCmd}, cmd.Name())
	if err != nil && !lenient {
		return problem.Hint(problem.Usage(err), `"p2pnet config --help" explains the settings`)
	}
	a.running = true
	if cmd.Name() == cobra.ShellCompRequestCmd {
		describeFlagsPlainly(cmd.Root())
	}
	if !lenient {
		for _, warning := range append(a.settings.Warnings, simWarnings(cmd)...) {
			a.out.Warnf("%s", warning)
		}
	}
	return nil
}

// applySettings fills in the flags of cmd that the command line left out.
func (a *app) applySettings(cmd *cobra.Command) error {
	loaded, loadErr := settings.Load(cmd.Root(), cmd.Flag("config").Value.String())
	_, err := loaded.Apply(cmd)
	a.settings, a.out.NoColor = loaded, a.out.NoColor || os.Getenv("NO_COLOR") != ""
	return cmp.Or(loadErr, err)
}

// recoverOutputFlags finds --json and --no-color, wherever they are set, after a mistake that stopped the parsing.
func (a *app) recoverOutputFlags(cmd *cobra.Command, args []string) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.AddFlagSet(cmd.Root().PersistentFlags())
	_, _ = flags.Parse(args), a.applySettings(cmd) // the first mistake is the one to report
}

// must is for calls that fail only if the command tree itself is wrong, which any test shows.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
