package agent

import "ranktop/procs/wire"

func (a *agent) ship(_ wire.Ship, reply func(wire.Message)) {
	reply(wire.Failure{Text: "files cannot be shipped yet"})
}

func (a *agent) checkUp(_ wire.Checkup, reply func(wire.Message)) {
	reply(wire.Failure{Text: "hosts cannot be checked yet"})
}
