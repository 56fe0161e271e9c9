//go:build !released

package game

func init() { features = append(features, addChannels) }

// addChannels offers "channel NAME", which joins it and talks there alone.
func addChannels(g *game) {
	g.chat.OnChannel(func(name string, member bool) { emit("channel", fields{"name": name, "on": member}) })
	g.commands["channel"] = func(args []string) error {
		if err := g.chat.Join(args[0]); err != nil {
			return err
		}
		return g.chat.TalkOn(args[0])
	}
}
