// Command ranktop starts the workers of a training job, here or over SSH, runs
// their tracker, and shows them in a live table.
//
// Nothing here speaks MPTCP, which makes each listener slower to open.
//
//go:debug multipathtcp=0
package main

import (
	"os"
	"time"

	"ranktop/procs/agent"
	"ranktop/procs/demo"
	"ranktop/procs/keeper"
	"ranktop/ssh"
	"ranktop/tui/cli"
	"ranktop/tui/termguard"
)

func main() {
	termguard.Restore()
	_ = time.Local.String() // Go opens the zone file without O_CLOEXEC, so before anything forks
	os.Exit(run(os.Args))
}

// run picks the entry point: the binary is also each process that a run consists of.
func run(args []string) int {
	if code, handled := ssh.AskpassMain(args); handled {
		return code
	}
	if len(args) < 2 {
		return cli.Exit(cli.Main([]string{}))
	}
	switch rest := args[2:]; args[1] {
	case keeper.Command:
		return cli.Exit(keeper.Main(rest))
	case keeper.AgentCommand:
		return cli.Exit(agent.Main(rest))
	case keeper.RelayCommand:
		return cli.Exit(keeper.Relay(rest))
	case keeper.MournerCommand:
		return cli.Exit(keeper.Mourn(rest))
	case cli.SuperviseCommand:
		return cli.Exit(cli.Supervise(rest))
	case cli.DemoCommand:
		return demo.Main(rest)
	}
	return cli.Exit(cli.Main(args[1:]))
}
