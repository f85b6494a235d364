package cli

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"ranktop/supervisor/job"
)

// printPlacement is --dry-run.
func printPlacement(out io.Writer, plan *job.Plan) error {
	seats, err := plan.Place(plan.AllMachines(), nil)
	if err != nil {
		return err
	}
	roles := plan.Roster()
	held := map[int][]int{}
	for _, seat := range seats {
		held[seat.Machine] = append(held[seat.Machine], seat.ID)
	}
	rows := [][]string{{"HOST", "SLOTS", "WORKERS"}}
	for i, machine := range plan.Machines {
		rows = append(rows, []string{machine.Label(), strconv.Itoa(machine.Seats), cmp.Or(roles.Label(held[i]...), "spare")})
	}
	if err := printTable(out, rows); err != nil {
		return err
	}
	lines := []string{""}
	for i, role := range roles {
		command := job.QuoteAll(role.Command)
		if job.IsScript(plan.Cast[i].Command) && !job.IsShell(role.Command) {
			command = plan.Environment.Python + " " + strings.TrimPrefix(command, job.Python+" ")
		}
		lines = append(lines, fmt.Sprintf("%s: %s", role.Name, command))
	}
	folder := plan.Folder
	if len(plan.Files) > 0 && plan.Workdir == "" {
		folder = "a new one on each host"
	}
	if len(plan.Files) > 0 {
		folder += ", with " + job.QuoteAll(plan.Files)
	}
	lines = append(lines, "folder: "+folder, "framework: "+plan.Framework)
	if plan.Remote() {
		lines = append(lines, "forwarded: "+cmp.Or(strings.Join(plan.Environment.Names(), " "), "nothing"))
		if prefix := plan.Environment.PathPrefix; len(prefix) > 0 {
			lines = append(lines, "first in PATH: "+strings.Join(prefix, ":"))
		}
	}
	printLines(out, lines...)
	return nil
}
