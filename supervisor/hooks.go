package supervisor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ranktop/procs/wire"
	"ranktop/supervisor/job"
	"ranktop/supervisor/policy"
	"ranktop/supervisor/secrets"
	"ranktop/supervisor/snapshot"
)

// hookLines is how much of a hook's output joins the run's events.
const hookLines = 20

// runHooks runs a point's hooks under an agent, so that none outlives the run.
func (d *driver) runHooks(c policy.RunHooks) {
	variables := hookVariables(c)
	var h *hostLink
	var hooks []wire.Hook
	var name string
	commands := d.Plan.HooksAt(c.Point)
	switch c.Point {
	case job.BeforeWorker, job.AfterWorker, job.StopWorker:
		h, name = d.hosts[d.layout.Post(c.Worker.ID).Machine], fmt.Sprintf("%s hook of %s", c.Point, d.store.Roles.Label(c.Worker.ID))
		for _, command := range commands {
			hook := d.takeCensus(nil).Hook(command, c.Worker)
			hook.Env, hook.Spared = append(hook.Env, variables...), c.Point == job.AfterWorker
			hooks = append(hooks, hook)
		}
	default:
		h, name = d.hookAgent(), string(c.Point)+" hook"
		variables = slices.Concat(d.Plan.Environment.Chosen, variables, []string{
			"RANKTOP_RUN=" + d.header.Name, "RANKTOP_FOLDER=" + d.header.Folder, "RANKTOP_ATTEMPT=" + strconv.Itoa(c.Worker.Attempt),
		})
		for _, command := range commands {
			hooks = append(hooks, wire.Hook{Command: wire.Exact(command), Env: variables, Workdir: wire.Exact(d.Plan.Dir)})
		}
	}
	go func() {
		done := policy.HooksDone{Point: c.Point, Worker: c.Worker}
		for i, hook := range hooks {
			failure := d.runHook(h, name, commands[i], hook)
			if failure != nil && done.Failure != nil {
				d.inbox.Put(policy.Noted{Level: snapshot.Warning, Text: failure.Text})
			}
			if done.Failure = cmp.Or(done.Failure, failure); failure != nil && c.Point.Guards() {
				break
			}
		}
		d.inbox.Put(done)
	}()
}

func hookVariables(c policy.RunHooks) []string {
	variables := []string{"RANKTOP_HOOK=" + string(c.Point)}
	if c.Outcome != "" {
		variables = append(variables, "RANKTOP_OUTCOME="+c.Outcome, "RANKTOP_EXIT_CODE="+strconv.Itoa(c.Code))
	}
	if c.Verdict != nil {
		variables = append(variables, "RANKTOP_VERDICT_KIND="+string(c.Verdict.Kind),
			"RANKTOP_VERDICT="+strings.ReplaceAll(c.Verdict.Summary, "\x00", ""))
	}
	return variables
}

// hookAgent returns the agent for hooks on this machine. It lasts for the whole
// run, so a service that a before-run hook starts outlives each attempt.
func (d *driver) hookAgent() *hostLink {
	if h := d.hosts[hookHost]; h != nil && h.ctx.Err() == nil {
		return h
	}
	h := d.newHostLink(hookHost)
	go func() { _ = h.greet() }() // a failure closes the link, which the hook reports
	return h
}

func (d *driver) runHook(h *hostLink, name, command string, hook wire.Hook) *wire.Failure {
	failed := func(code int, how string) *wire.Failure {
		return &wire.Failure{Code: code, Text: fmt.Sprintf("the %s `%s` %s", name, secrets.Text(command), how)}
	}
	if h == nil {
		return failed(0, "could not run: its host is lost")
	}
	result, err := wire.Ask[wire.HookResult](h.ctx, h.link, hook)
	if err != nil {
		return failed(0, "could not run: "+err.Error())
	}
	lines := slices.Collect(strings.Lines(result.Output))
	for _, line := range lines[max(0, len(lines)-hookLines):] {
		d.inbox.Put(policy.Noted{Level: snapshot.Info, Text: name + ": " + secrets.Text(strings.TrimRight(line, "\r\n"))})
	}
	if result.Code != 0 {
		return failed(result.Code, fmt.Sprintf("exited with code %d", result.Code))
	}
	return nil
}
