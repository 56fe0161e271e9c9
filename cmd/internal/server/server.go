// Package server has what a host needs to run unattended: its save, its bans, its admin and its metrics.
package server

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/admin"
	"github.com/p2pnet/p2pnet/cmd/internal/metrics"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Options are the server flags of host. The zero value, which join and play have, keeps and serves nothing.
type Options struct {
	Save, Bans string // files
	SaveEvery  time.Duration
	AdminToken string
	Metrics    string // a TCP address

	saves    saveFile
	endpoint *metrics.Endpoint
}

// Configure reads the files and opens the metrics' port, so that a mistake starts no session. Call Close afterwards.
func (o *Options) Configure(session *p2pnet.Config, config *bridge.Config) (err error) {
	if err := o.check(session); err != nil {
		return err
	}
	o.saves.path, config.Saves.Write = o.Save, o.saves.write
	config.Capture.NewPath = newCapturePath(cmp.Or(config.Capture.Path, o.Save))
	if o.Bans != "" {
		if config.Bans, err = openBans(o.Bans); err != nil {
			return err
		}
	}
	if o.Save != "" {
		config.Saves.Every = o.SaveEvery
		if config.Saves.Resume, session.Clock, err = o.saves.read(); err != nil {
			return err
		}
	}
	if o.Metrics != "" {
		o.endpoint, err = metrics.Listen(o.Metrics)
	}
	return err
}

func (o *Options) check(session *p2pnet.Config) error {
	switch {
	case o.Save != "" && o.SaveEvery <= 0:
		return problem.Usagef("--save-every must be more than 0")
	case o.Save != "" && filepath.Clean(o.Save) == filepath.Clean(o.Bans):
		return problem.Usagef("--save and --bans need a file each")
	case o.AdminToken == "":
		return nil
	case session.Tools == p2pnet.ToolsOff:
		return problem.Hint(problem.Usagef("admin joins as a tool, so --admin-token cannot go with --tools off"), "--tools player shows tools no more than a player sees")
	}
	if err := admin.CheckToken(o.AdminToken); err != nil {
		return problem.Hint(problem.Usage(err), `"openssl rand -hex 24" makes one`)
	}
	return nil
}

// newCapturePath names captures after another file, in its folder. It returns nil if there is no such file.
func newCapturePath(beside string) func() string {
	if beside == "" {
		return nil
	}
	return func() string {
		return strings.TrimSuffix(beside, filepath.Ext(beside)) + time.Now().Format("-20060102-150405") + ".p2pcap"
	}
}

// Serve starts the admin and the metrics of a session that the bridge has attached.
func (o *Options) Serve(s *p2pnet.Session, b *bridge.Bridge, out *ui.Output) error {
	if o.endpoint != nil {
		host := metrics.NewHost(b.World())
		o.saves.report = host.CountSave
		o.endpoint.Serve(host, host.Health, out)
	}
	if o.AdminToken == "" {
		return nil
	}
	return admin.Serve(s, o.AdminToken, adminRunner(s, b), b.Emit)
}

// Close closes the metrics' port.
func (o *Options) Close() {
	if o.endpoint != nil {
		o.endpoint.Close()
	}
}
