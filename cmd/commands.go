package cmd

import "github.com/spf13/cobra"

type commandGroup struct {
	title    string
	commands []*cobra.Command
}

// commandGroups lists every command, as the root help shows them.
func commandGroups(a *app) []commandGroup {
	return []commandGroup{
		{"Play", []*cobra.Command{
			newHostCmd(a),
			newJoinCmd(a),
			newPlayCmd(a),
			newBrowseCmd(a),
		}},
		{"Inspect or run a session", []*cobra.Command{
			newPingCmd(a),
			newStatsCmd(a),
			newSendRPCCmd(a),
			newDumpSnapshotCmd(a),
			newWatchCmd(a),
			newAdminCmd(a),
			newInspectCmd(a),
			newReplayCmd(a),
		}},
		{"Get connected", []*cobra.Command{
			newDoctorCmd(a),
			newRelayCmd(a),
			newEncodeCodeCmd(a),
			newDecodeCodeCmd(a),
		}},
		{"Test a game", []*cobra.Command{
			newScenarioCmd(a),
			newBotsCmd(a),
			newProxyCmd(a),
			newVoiceLoopbackCmd(a),
		}},
		{"Set up", []*cobra.Command{
			newConfigCmd(a),
			newCompletionCmd(a),
			newVersionCmd(a),
		}},
	}
}
